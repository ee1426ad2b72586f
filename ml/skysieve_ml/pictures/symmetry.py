"""The flips and turns that leave a picture's class as it was: a galaxy has all, and a spectrogram none."""

from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray


class Move(NamedTuple):
    """One of the eight ways to lay a square on itself."""

    mirrored: bool
    quarter_turns: int

    def apply(self, array: NDArray[Any], axes: tuple[int, int] = (1, 2)) -> NDArray[Any]:
        """`axes` are the rows and the columns."""
        return np.rot90(np.flip(array, axes[1]) if self.mirrored else array, self.quarter_turns, axes)

    def after(self, first: "Move") -> "Move":
        turns = self.quarter_turns + (-first.quarter_turns if self.mirrored else first.quarter_turns)
        return Move(self.mirrored != first.mirrored, turns % 4)


STAY, MIRROR, FLIP, QUARTER_TURN = Move(False, 0), Move(True, 0), Move(True, 2), Move(False, 1)


@dataclass(frozen=True)
class Symmetry:
    # Left and right can be swapped.
    mirror: bool = True
    # Top and bottom can be swapped.
    flip: bool = True
    quarter_turns: bool = True
    any_angle: bool = True

    @property
    def moves(self) -> list[Move]:
        """Every move that these can be combined into, with `STAY` first."""
        allowed = {MIRROR: self.mirror, FLIP: self.flip, QUARTER_TURN: self.quarter_turns}
        moves = [STAY]
        for reached in moves:  # The list grows as it is walked, until no step leads to a new move.
            steps = (step.after(reached) for step, is_allowed in allowed.items() if is_allowed)
            moves.extend(move for move in steps if move not in moves)
        return moves

    def describe(self) -> str:
        names = {
            "left and right swapped": self.mirror,
            "top and bottom swapped": self.flip,
            "turned by any angle" if self.any_angle else "turned by right angles": self.quarter_turns,
        }
        return ", ".join(name for name, allowed in names.items() if allowed) or "none"


NO_SYMMETRY = Symmetry(False, False, False, False)
