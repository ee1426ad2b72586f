"""What pictures look like to a project that has no ensemble yet."""
