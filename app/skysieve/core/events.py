"""How a floor tells the floors above it of a change, without importing them.

Listeners are in modules called `listeners.py`. They run in the sender's transaction, and always in the
writer's turn: at once, or as soon as a bulk transaction has taken it.
"""

from collections.abc import Callable
from functools import partial
from typing import Generic, ParamSpec, cast

from sqlalchemy.orm import Session

from skysieve.core.bulk import once_in_turn
from skysieve.core.features import modules_named

P = ParamSpec("P")


class Event(Generic[P]):
    """Its first argument is the session."""

    def __init__(self) -> None:
        self._listeners: list[Callable[P, None]] = []

    def listen(self, listener: Callable[P, None]) -> Callable[P, None]:
        self._listeners.append(listener)
        return listener

    def send(self, *args: P.args, **kwargs: P.kwargs) -> None:
        modules_named("listeners")
        for listener in self._listeners:
            once_in_turn(cast(Session, args[0]), partial(listener, *args, **kwargs))
