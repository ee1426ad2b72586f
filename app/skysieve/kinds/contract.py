"""What a kind of item supplies to the one mechanism of datasets, labels, campaigns and ensembles."""

import copy
import zlib
from abc import ABC, abstractmethod
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from datetime import date, datetime
from pathlib import Path
from types import MappingProxyType
from typing import Any, NamedTuple, Protocol, Self

import numpy as np
import sqlalchemy as sa
from numpy.typing import NDArray
from pydantic import BaseModel, ConfigDict
from pydantic.fields import FieldInfo

from skysieve.core.errors import Refused, Rejection
from skysieve.projects.taxonomy import Taxonomy
from skysieve_ml.classes import Classes
from skysieve_ml.contract import Outcome, Progress, Scorer, TrainingRun


class File(NamedTuple):
    """A file on its way in, under the path that the user gave it."""

    path: str
    content: bytes
    # The files beside it that are a part of it, such as its mask.
    companions: tuple["File", ...] = ()


@dataclass(slots=True)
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
    # What the file itself says, such as its header. Nothing replaces these values.
    meta: dict[str, Any] = field(default_factory=dict)
    # Where one key can have several contents (an orbit's elements), a dataset holds its highest edition.
    edition: float = 0.0
    # Where an item can go by several keys (an asteroid's designations), all of them, its own first.
    aliases: tuple[str, ...] = ()
    # It is a candidate in a frame. Where files are only scored, the file takes the best one's score,
    # and a frame that has none gives one record, with nothing decoded.
    is_one_of_many: bool = False
    # The content's CRC-32. It is worked out here, on a reading thread, since storing has only one.
    checksum: int = field(init=False)

    def __post_init__(self) -> None:
        self.checksum = zlib.crc32(self.content)


@dataclass(frozen=True, slots=True)
class Metadata:
    """Facts about the item of this name, which may arrive before it or after it."""

    name: str
    meta: dict[str, Any]


class Note(NamedTuple):
    """Something that was understood of the image of this name, or assumed, as a sentence for its sender."""

    name: str
    text: str


Content = Record | Metadata | Note | Rejection


class Picture(NamedTuple):
    content: bytes
    media_type: str


class Observation(NamedTuple):
    """When an item was observed, in UTC, as far as that is known."""

    start: datetime | None = None
    end: datetime | None = None


class Survey(Protocol):
    """What a survey's file names and side files say about its images."""

    def exposure_of(self, name: str) -> str | None: ...

    def night_of(self, name: str) -> date | None:
        """The UT date. A name that gives one is unique in the survey, whichever folder it is in."""

    def is_metadata(self, name: str) -> bool: ...

    def read_metadata(self, file: File) -> Iterator[Metadata | Rejection]: ...

    def time_of(self, exposure: str) -> datetime | None: ...

    def is_dated(self, exposure: sa.SQLColumnExpression[str]) -> sa.ColumnElement[bool]:
        """The condition that an exposure's name gives its date."""

    def taken_from(self, exposure: sa.SQLColumnExpression[str], day: date) -> sa.ColumnElement[bool]:
        """The condition that a dated exposure was taken on this UTC day or later."""

    def exposures_between(self, first: date, last: date) -> tuple[str, str] | None:
        """The lowest and highest names of these days' exposures, if they can be compared as text."""


class ProjectSettings(BaseModel):
    """What each project of a kind may choose. A kind's subclass gives each field a default and a title."""

    model_config = ConfigDict(extra="forbid", frozen=True, allow_inf_nan=False, str_strip_whitespace=True)

    @classmethod
    def described(cls) -> Mapping[str, FieldInfo]:
        return cls.model_fields

    def reads_like(self, other: "ProjectSettings") -> bool:
        """Whether items are decoded the same under both, so that their scores still stand."""
        return self == other


class Kind(ABC):
    """A kind must have a name, read files and draw pictures. It overrides the rest where it has more."""

    # As projects store it.
    name: str
    # As people choose it for a new project, with a sentence on what it is for. Without them, they cannot.
    title = ""
    purpose = ""
    # The defaults here, and a project's own on the kind that `kind_of` gives.
    settings = ProjectSettings()
    # Kinds, and so their default projects, are listed in this order.
    order = 100
    # The project that every home starts with, if any.
    default_project: str | None = None
    # None where each project has classes of its own.
    questions: Taxonomy | None = None
    max_file_bytes = 64 << 20
    # A file with one of these endings may be far larger, as a frame or a stack of images is.
    large_suffixes: tuple[str, ...] = ()
    # Only a file with one of these endings can have companions, or be one: see `companions_among`.
    companion_suffixes: tuple[str, ...] = ()
    # Its stored contents are image files, which can be downloaded and exported as they came.
    holds_images = False
    # It has a `picture_with_score`.
    shows_score = False
    # One key can have several contents, each an item of its own: see `items.editions`.
    has_editions = False
    # Its label words that folders also go by for other reasons, and so are no sign of a labelled set.
    everyday_words: frozenset[str] = frozenset()
    # Its datasets are label sets from the start, with a `default_set_label`.
    has_label_sets = False
    # The metadata that says when and where an item was seen, in the order that exports give it.
    time_and_place_keys: tuple[str, ...] = ()
    # The metadata key that marks a synthetic item.
    synthetic_key: str | None = None

    # The ways to train, the default first, and the parts of each that can be retrained on their own.
    recipes: tuple[str, ...] = ()
    families: Mapping[str, tuple[str, ...]] = MappingProxyType({})
    # The ensemble that a new project begins with.
    starter: Path | None = None
    # Its own tasks that are started from the Ensembles page, which shows their progress.
    training_tasks: tuple[str, ...] = ()
    learns_from_mapped_projects = False
    measures_completeness = False
    # Its ensembles say which of a project's own classes an item has. Scores are then by class, the verdict is
    # the confidence in the prediction, and no item is "plausible". It has the last three methods below.
    predicts_classes = False

    # Its folder of templates. The shared pages include these from it, where it has them:
    # scanning.html, navigation.html, overview.html, candidates.html, dataset.html, rule.html, guide.html,
    # training.html, report.html and quality.html.
    templates = ""
    # The endpoint of a page of its own that takes the dashboard's place.
    dashboard: str | None = None
    # What its pages call a dataset, and the one that grew last.
    dataset_noun = "dataset"
    latest_dataset = "The latest"
    filter_example = "key=text, number>20"

    def configured(self, settings: Mapping[str, object]) -> Self:
        """This kind, with a project's settings."""
        kind = copy.copy(self)
        kind.settings = self.settings.model_validate(settings)
        return kind

    @property
    def survey(self) -> Survey | None:
        """Only the items of a kind that has one have exposures and nights."""
        return None

    @abstractmethod
    def read(self, file: File) -> Iterator[Content]: ...

    def read_to_score(self, file: File) -> Iterator[Content]:
        """Like `read`, where nothing is stored, so that a record needs only its path and what is decoded."""
        return self.read(file)

    def gains_from_threads(self, file: File) -> bool:
        """Whether reading it is mostly a few long calls that let go of Python's lock.

        Threads that pass the lock to and fro between many short calls are slower than one thread alone.
        """
        return False

    def companions_among(self, paths: Sequence[str]) -> Mapping[int, Sequence[int]]:
        """Of files that came together: the place of each that has companions, with the places of those."""
        return {}

    def is_searched(self, content: bytes) -> bool:
        """Whether `read` would search this one image for candidates, and not store the image itself."""
        return False

    def completed(self, records: Sequence[Record], earlier: Sequence[bytes]) -> Iterator[Record]:
        """Each record, with what it lacks taken from the content of the edition that it replaces."""
        return iter(records)

    def name_in(self, path: str) -> str:
        """What an item at this path is called on pages and in tables."""
        return name_of(path)

    def spellings_of(self, name: str) -> Sequence[str]:
        """The keys and aliases that someone who typed this name may mean, the likeliest first."""
        return (name,)

    def keys_called(self, project_id: int, beginning: str) -> sa.Select[str] | None:
        """The keys of the items that have a name which begins so. Several items may share such a name."""
        return None

    def decode(self, content: bytes) -> Any:
        """A stored item, as the scorer takes it."""
        return content

    @abstractmethod
    def picture(self, content: bytes) -> Picture:
        """A picture that says nothing of the item's score or label."""

    def picture_with_score(self, content: bytes, ensemble_folder: Path) -> Picture:
        """What someone who need not stay blind is shown."""
        return self.picture(content)

    def sigmas(self, content: bytes) -> NDArray[np.float32] | None:
        """The pixels that a picture was rendered from, if they hold more than it does."""
        return None

    def guide_picture(self, example: str, number: int) -> Picture | None:
        """A made-up picture of what a choice or a reason names as its example."""
        return None

    def observation_of(self, meta: Mapping[str, Any], exposure: str | None) -> Observation:
        return Observation()

    def questions_for(self, classes: Sequence[str], *, multiple: bool) -> Taxonomy:
        """The questions of a project that has these classes of its own."""
        if classes or not self.questions:
            raise Refused(f"The questions of a project of {self.name}s are fixed.")
        return self.questions

    def default_set_label(self, meta: Mapping[str, Any]) -> str | None:
        """The label of a dataset whose first item has this metadata, until a lead chooses another."""
        return None

    def thresholds(self, folder: Path, /) -> Mapping[str, float]:
        """An ensemble's threshold for each question. A kind whose networks are slow to load overrides it."""
        return self.load(folder).thresholds

    def load(self, folder: Path, /) -> Scorer:
        raise Refused(f"SkySieve cannot score {self.name}s.")

    def train(self, run: TrainingRun, progress: Progress) -> Outcome:
        raise Refused(f"SkySieve cannot train on {self.name}s.")

    def first_looks(self, decoded: Sequence[Any]) -> NDArray[np.float32]:
        """A row of features for each item, which tell what looks alike before there is any ensemble."""
        raise Refused(f"It takes an ensemble to tell which {self.name}s look alike.")

    def classes_predicted_by(self, folder: Path, /) -> Classes | None:
        return None

    def respell_classes(self, folder: Path, classes: Classes, /) -> None:
        """Give a version that is not yet stored these classes' letter case."""
        raise Refused(f"A version that scores {self.name}s has no classes of its own.")

    def held_out_scores(self, folder: Path, chunks: Iterable[Sequence[Any]]) -> Iterator[Mapping[str, float]]:
        """Each decoded item's scores, by a part of the ensemble that was not trained on its label."""
        raise Refused(f"SkySieve cannot score {self.name}s without their labels.")


def name_of(path: str) -> str:
    """The last part of a path, whichever system wrote it."""
    return path.replace("\\", "/").rpartition("/")[2]
