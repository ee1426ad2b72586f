"""Searching whole frames for streaks, storing nothing."""
