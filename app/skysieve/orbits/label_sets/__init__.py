"""Label sets of orbits."""
