"""All that is known of one item."""

from datetime import UTC, datetime
from typing import Any

import sqlalchemy as sa
from pydantic import BaseModel, Field
from sqlalchemy.orm import Session

from skysieve.accounts.models import User
from skysieve.ensembles.models import Ensemble, Score
from skysieve.ensembles.predictions import as_chances, own_classes
from skysieve.items.models import Dataset, Entry
from skysieve.items.services import first_entry, get_item, in_project
from skysieve.kinds.registry import kind_of
from skysieve.labels.counting import Act, Vote
from skysieve.labels.exposures import exposure_of
from skysieve.labels.history import Histories
from skysieve.labels.models import Label, Note, Submission
from skysieve.projects.taxonomy import Taxonomy
from skysieve.review.blindness import Viewer
from skysieve.review.browsing.tiles import Tile, tiles_of

_WITHDRAWALS: dict[str, str] = {Act.UNRULE: "ruling withdrawn", Act.UNGOLD: "gold withdrawn"}


class Place(BaseModel):
    dataset: str
    path: str


class Scored(BaseModel):
    version: int
    verdict: float
    questions: dict[str, float]
    members: dict[str, float]
    predicted: str | None = Field(description="With own classes: those predicted, between semicolons.")


class Said(BaseModel):
    author: str
    words: list[str] = Field(description="Empty where a vote was taken back.")
    reason: str | None
    ruling: bool
    origin: str
    at: datetime
    current: bool


class Written(BaseModel):
    author: str
    text: str
    mine: bool


class Details(BaseModel):
    tile: Tile
    places: list[Place] = Field(description="Empty while you must stay blind: a folder can name a class.")
    exposure: str | None
    observed_at: datetime | None
    meta: dict[str, Any] = Field(description="Only its numbers while you must stay blind.")
    notes: list[Written]
    scores: list[Scored] = Field(description="Newest first, and empty while you must stay blind.")
    history: list[Said] = Field(description="Likewise.")


def details_of(session: Session, viewer: Viewer, item_id: int) -> Details:
    """An edition that a later one has replaced everywhere is shown as that one."""
    item = get_item(session, viewer.project, first_entry(session, viewer.project, item_id).item_id)
    entries = session.execute(
        sa.select(Entry.item_id, Entry.name, Entry.verdict, Entry.path, Dataset.name.label("dataset"))
        # "+ 0" keeps SQLite from choosing a dataset's index over the item's.
        .join(Dataset, Dataset.id == Entry.dataset_id + 0)
        .where(Entry.item_id == item.id, in_project(viewer.project))
        .order_by(Entry.id.desc())
    ).all()
    (tile,) = tiles_of(session, viewer, entries[:1])
    exposure = exposure_of(item.key, item.group)
    observed = kind_of(viewer.project).observation_of(item.meta, exposure).start
    notes = session.execute(
        sa.select(User.name, Note.text, User.id == viewer.user.id).join(Note).where(Note.item_id == item.id)
    )
    return Details(
        tile=tile,
        places=[] if tile.blind else [Place(dataset=entry.dataset, path=entry.path) for entry in entries],
        exposure=exposure,
        observed_at=observed and observed.replace(tzinfo=UTC),
        meta=viewer.measurements_in(item.meta) if tile.blind else item.meta,
        notes=[
            Written(author=name, text=text, mine=mine) for name, text, mine in notes if mine or not tile.blind
        ],
        scores=[] if tile.blind else _scores(session, viewer, item.id),
        history=[] if tile.blind else _history(session, viewer, item.id),
    )


def _scores(session: Session, viewer: Viewer, item_id: int) -> list[Scored]:
    query = sa.select(Ensemble.version, Score.verdict, Score.questions, Score.members)
    # An outer join makes SQLite start from the ensembles, as the key of `scores` needs.
    query = query.outerjoin(Score, sa.and_(Score.ensemble_id == Ensemble.id, Score.item_id == item_id))
    query = query.where(Ensemble.project_id == viewer.project.id).order_by(Ensemble.version.desc())
    rows, classes = (
        [row for row in session.execute(query) if row.verdict is not None],
        own_classes(viewer.project),
    )
    predicted = classes and classes.spelled(as_chances(classes, [row.questions for row in rows]))
    return [
        Scored(**row._mapping, predicted=predicted[place] if predicted else None)
        for place, row in enumerate(rows)
    ]


def _history(session: Session, viewer: Viewer, item_id: int) -> list[Said]:
    """Each act, newest first. The last to give a vote or ruling that still stands is current."""
    taxonomy = viewer.project.taxonomy
    query = (
        sa.select(User.name, Label, Submission)
        .join_from(Label, Submission)
        .join(User, User.id == Label.author_id)
    )
    rows = session.execute(query.where(Label.item_id == item_id).order_by(Label.id.desc())).all()
    standing = Histories(session, viewer.project, viewer.user.id, [item_id]).standing_of(item_id)
    unshown = standing.ballot()
    history = []
    for author, label, submission in rows:
        current = [] if submission.undone else [each for each in unshown if _gave(taxonomy, label, *each)]
        unshown = [each for each in unshown if each not in current]
        said = Vote(
            label.words if label.act == Act.UNDO else frozenset(label.said), label.reason, label.ruling
        )
        history += [
            Said(
                author=author,
                words=sorted(taxonomy.closure(vote.words)),
                reason=vote.reason,
                ruling=vote.ruling,
                origin=_WITHDRAWALS.get(label.act, submission.origin),
                at=submission.created_at.replace(tzinfo=UTC),
                current=bool(current),
            )
            for vote in [vote for _, vote in current] or [said]
        ]
    return history


def _gave(taxonomy: Taxonomy, label: Label, author_id: int, vote: Vote) -> bool:
    """Whether an act gave a vote or ruling, or a part of it."""
    is_its_sort = label.ruling or label.act == Act.GOLD if vote.ruling else label.act != Act.GOLD
    is_part = (
        label.act != Act.UNDO and bool(label.said) and taxonomy.closure(vote.words).issuperset(label.said)
    )
    return label.author_id == author_id and is_its_sort and is_part
