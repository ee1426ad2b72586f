"""Plausible candidates in the order they were found, for a downstream marshal."""
