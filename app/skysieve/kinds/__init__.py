"""What a kind of item must supply, and the registry of kinds."""
