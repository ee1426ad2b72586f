"""How a floor tells the floors above it of a change, without importing them.

Listeners are in modules called `listeners.py`. They run at once, in the sender's transaction.
"""

from collections.abc import Callable
from typing import Generic, ParamSpec

from skysieve.core.features import modules_named

P = ParamSpec("P")


class Event(Generic[P]):
    def __init__(self) -> None:
        self._listeners: list[Callable[P, None]] = []

    def listen(self, listener: Callable[P, None]) -> Callable[P, None]:
        self._listeners.append(listener)
        return listener

    def send(self, *args: P.args, **kwargs: P.kwargs) -> None:
        modules_named("listeners")
        for listener in self._listeners:
            listener(*args, **kwargs)
