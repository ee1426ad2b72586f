"""What this machine offers a process."""

from functools import cache


@cache
def usable_cores() -> int:
    """The cores that this process may use, within its affinity and its container's limit."""
    # Imported here, since most commands never ask and joblib takes a while to import.
    from joblib import cpu_count

    return int(cpu_count())
