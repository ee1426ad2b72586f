"""How far scanners agree: disputes, gold items and confusion matrices."""
