"""Items, the datasets that list them, and how files become items."""
