"""What pages and endpoints share."""
