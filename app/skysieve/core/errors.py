"""What services tell users when they cannot do as asked."""

from dataclasses import dataclass


class Refused(Exception):
    """The request cannot be met. The message is one line, written for the user."""

    status = 400


class Unauthorized(Refused):
    status = 401


class Forbidden(Refused):
    status = 403


class NotFound(Refused):
    status = 404


class Conflict(Refused):
    status = 409


class Damaged(Refused):
    """Something stored is lost, or differs from what was stored."""

    status = 410


@dataclass(frozen=True, slots=True)
class Rejection:
    """One file or row that was left out while the rest was kept."""

    name: str
    reason: str
