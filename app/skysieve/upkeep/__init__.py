"""Backup, restore, verification, retention and deletion."""
