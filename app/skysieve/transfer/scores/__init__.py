"""Scores that were made elsewhere, imported as a version."""
