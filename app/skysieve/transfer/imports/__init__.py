"""Bringing files and their labels into a dataset."""
