"""Learning any classes from any pictures, with nothing downloaded."""
