"""Streaks joined into objects, and matched with the orbit catalogues."""
