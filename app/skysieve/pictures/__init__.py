"""The kind for images of anything, in projects with classes of their own."""
