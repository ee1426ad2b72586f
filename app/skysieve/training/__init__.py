"""From labels to a new version: snapshots, label sets, mapped projects, retraining and promotion."""
