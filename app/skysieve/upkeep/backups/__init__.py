"""Backups: one tar file, or a folder or bucket to which only what is new is copied."""
