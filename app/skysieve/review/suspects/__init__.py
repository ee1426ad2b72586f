"""Labels that a model trained without them contradicts."""
