"""How good the ensemble is, night by night and version by version."""
