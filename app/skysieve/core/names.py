"""The rule for names that users choose."""

from skysieve.core.errors import Refused

MAX_NAME_LENGTH = 100


def checked_name(name: str, of: str) -> str:
    """Trim a name, or refuse one that could not stand in a URL or on a line of output."""
    name = name.strip()
    if not 0 < len(name) <= MAX_NAME_LENGTH or not name.isprintable() or "/" in name or not name.strip("."):
        raise Refused(f"A {of} name needs 1 to {MAX_NAME_LENGTH} printable characters, without a slash.")
    return name
