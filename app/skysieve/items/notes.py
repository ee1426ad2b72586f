"""What was understood of some files, and what was assumed, gathered so that each thing is said once."""

from collections.abc import Iterable
from dataclasses import dataclass, field

from skysieve.kinds.contract import Note

# Beyond so many different notes, only those that were already made are counted.
_MOST = 100


@dataclass
class Remark:
    text: str
    # The first image that it is true of, and how many it is true of.
    first: str
    count: int = 0

    def __str__(self) -> str:
        others = f" and {self.count - 1:,} more" if self.count > 1 else ""
        return f"{self.first}{others}: {self.text}"


@dataclass
class Notes:
    _by_text: dict[str, Remark] = field(default_factory=dict)

    def add(self, notes: Iterable[Note]) -> None:
        for note in notes:
            if note.text in self._by_text or len(self._by_text) < _MOST:
                self._by_text.setdefault(note.text, Remark(note.text, note.name)).count += 1

    @property
    def remarks(self) -> list[Remark]:
        return list(self._by_text.values())
