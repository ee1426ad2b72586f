"""What every floor stands on: the database, storage, settings and errors."""
