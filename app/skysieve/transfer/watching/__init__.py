"""Taking in a night's folder as it fills."""
