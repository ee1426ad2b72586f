"""The other keys that an item goes by."""
