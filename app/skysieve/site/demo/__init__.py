"""A throw-away installation on simulated data."""
