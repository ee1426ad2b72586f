"""What scanners do: answers, rulings, notes and marks, sent singly or from the outbox of a page."""
