"""What a kind of item supplies to the one mechanism of datasets, labels, campaigns and ensembles."""

from collections.abc import Hashable, Iterator, Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, NamedTuple, Protocol, runtime_checkable

from skysieve.errors import Rejection
from skysieve_ml.contract import Outcome, Progress, Scorer, TrainingRun


class File(NamedTuple):
    """A file on its way in, under the path that the user gave it."""

    path: str
    content: bytes


@dataclass(frozen=True, slots=True)
class Record:
    """One item, as read from a file."""

    path: str
    # The item's identity within its project.
    key: str
    # Items of one group share a split.
    group: str
    content: bytes
    # What the kind's scorer takes.
    decoded: Any
    meta: dict[str, Any] = field(default_factory=dict)
    # Where one key can have several contents (an orbit's elements), the highest edition is the current one.
    edition: float = 0.0
    # Where an item can go by several keys (an asteroid's designations), all of them, its own first.
    aliases: tuple[str, ...] = ()


@dataclass(frozen=True, slots=True)
class Metadata:
    """Facts about the item of this name, which may arrive before it or after it."""

    name: str
    meta: dict[str, Any]


class Picture(NamedTuple):
    content: bytes
    media_type: str


class Kind(Hashable, Protocol):
    @property
    def recipes(self) -> tuple[str, ...]:
        """The ways to train, the default first."""

    @property
    def starter(self) -> Path:
        """The ensemble that a new project begins with."""

    @property
    def max_file_bytes(self) -> int:
        """The largest single file that it reads."""

    def read(self, file: File) -> Iterator[Record | Metadata | Rejection]: ...

    def decode(self, content: bytes) -> Any:
        """A stored item, as the scorer takes it."""

    def picture(self, content: bytes) -> Picture: ...

    def thresholds(self, folder: Path, /) -> Mapping[str, float]:
        """An ensemble's threshold for each question, without loading its networks."""

    def load(self, folder: Path, /) -> Scorer: ...

    def train(self, run: TrainingRun, progress: Progress) -> Outcome: ...


@runtime_checkable
class Presuming(Protocol):
    """A kind whose datasets are label sets from the start."""

    def presume(self, meta: Mapping[str, Any]) -> str:
        """The word for a dataset whose first item has this metadata, until a lead chooses another."""


@runtime_checkable
class Carded(Protocol):
    """A kind whose picture shows the item's score too."""

    def card(self, content: bytes, ensemble_folder: Path) -> Picture: ...


def name_of(path: str) -> str:
    """The last part of a path, whichever system wrote it."""
    return path.replace("\\", "/").rpartition("/")[2]
