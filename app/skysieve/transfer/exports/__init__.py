"""Taking scores and images out."""
