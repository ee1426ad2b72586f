"""Integrating orbits. Importing any module here imports numba, so scoring and pages stay out of it."""
