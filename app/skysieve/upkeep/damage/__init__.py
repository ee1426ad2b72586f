"""Showing a project's leads which items are damaged."""
