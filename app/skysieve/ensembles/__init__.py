"""Ensemble versions: scoring with them, training them and promoting them."""
