"""Finding items: filters, look-alikes, a night's candidates, and all that is known of one item."""
