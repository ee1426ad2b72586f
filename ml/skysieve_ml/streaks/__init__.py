"""Streak cutouts: decoding, simulation, networks, scoring and training."""
