"""What monitors ask: health, readiness and metrics."""
