"""Ensemble versions, scoring with them, look-alikes and the feed."""
