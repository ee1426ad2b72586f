"""Who promoted, deleted, or changed a role, and when."""
