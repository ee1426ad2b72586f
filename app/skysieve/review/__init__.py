"""What people do with items: scanning, browsing, agreement, suspect labels and the dashboard."""
