"""What a filter can ask for, and the SQL for each part. Fields and operators come from fixed lists."""

import operator
from collections.abc import Iterator, Sequence
from datetime import date, datetime, time, timedelta
from typing import Annotated, Literal, NamedTuple

import sqlalchemy as sa
from pydantic import BaseModel, BeforeValidator, ConfigDict, Field
from sqlalchemy.orm import Session

from skysieve.accounts.services import find_user
from skysieve.core.errors import Refused
from skysieve.ensembles.models import Score
from skysieve.ensembles.predictions import class_named, is_predicted, require_classes
from skysieve.items.aliases.services import find_typed
from skysieve.items.models import NAMES_AN_EXPOSURE, Dataset, Entry, Item
from skysieve.kinds.exposures import is_timed, timed_between
from skysieve.kinds.registry import kind_of
from skysieve.labels.models import BadExposure, Consensus, Gold, Label, Note
from skysieve.labels.services import has_voted
from skysieve.review.blindness import Viewer
from skysieve.review.browsing.metadata import Clause, read_clauses

Condition = sa.ColumnElement[bool]
# A set of items, as a column of ids and the query for it.
_Members = tuple[sa.SQLColumnExpression[int], sa.Select[int]]

STATES = {
    "unlabelled": "Not labelled",
    "not_mine": "Not labelled by me",
    "labelled": "Labelled",
    "disputed": "Tied",
    "contested": "Tied or split",
    "noted": "With a note",
    "gold": "Gold",
    "bad_exposure": "In a bad exposure",
}
State = Literal[
    "unlabelled", "not_mine", "labelled", "disputed", "contested", "noted", "gold", "bad_exposure"
]

# Left to itself, pydantic would also take a number, as a Unix time.
Day = Annotated[date, BeforeValidator(lambda given: date.fromisoformat(str(given)))]

_TEXT = r"^[^\x00]*$"
# Up to this many items are quicker to fetch by id and sort than to come across in order of score.
_FEW = 3000


class Filter(BaseModel):
    model_config = ConfigDict(extra="forbid")

    dataset: str | None = Field(default=None, description="All datasets if left out.")
    since: Day | None = Field(default=None, description="The first UTC date of observation.")
    until: Day | None = Field(default=None, description="The last UTC date of observation.")
    min_score: float | None = Field(default=None, ge=0, le=1)
    max_score: float | None = Field(default=None, ge=0, le=1)
    label: str | None = Field(default=None, description="A word of the agreed label.")
    predicted: str | None = Field(default=None, max_length=100, description="A class that is predicted.")
    state: State | None = None
    scanner: str | None = Field(default=None, max_length=100, description="Someone who voted.")
    meta: str | None = Field(
        default=None, max_length=500, pattern=_TEXT, description="As in `filter=zr, length>20`."
    )
    name: str | None = Field(default=None, max_length=1000, pattern=_TEXT, description="Part of the path.")
    exposure: str | None = Field(default=None, max_length=100, pattern=_TEXT)
    order: Literal["best", "worst", "path"] = "best"
    limit: int = Field(default=200, ge=1, le=1000)
    cursor: str | None = Field(default=None, pattern=r"^[0-9]{1,18}(_[0-9]\.[0-9]{17}e[-+][0-9]{2}|_blind)?$")


class Conditions(NamedTuple):
    """A filter as conditions on `Entry`."""

    # Those that the index of scores answers, and those that must be tested on each entry.
    by_score: list[Condition]
    others: list[Condition]


def clauses_of(viewer: Viewer, wanted: Filter) -> list[Clause]:
    return read_clauses(wanted.meta or "", kind_of(viewer.project).filter_example)


def conditions_of(session: Session, viewer: Viewer, wanted: Filter) -> Conditions:
    if wanted.min_score and wanted.max_score is not None and wanted.min_score > wanted.max_score:
        raise Refused("The lowest score is above the highest, so nothing can match. Swap them.")
    if wanted.since and wanted.until and wanted.since > wanted.until:
        raise Refused("The first date is after the last, so nothing can match. Swap them.")
    bounds = (operator.ge, wanted.min_score), (operator.le, wanted.max_score)
    by_score = [compare(Entry.verdict, bound) for compare, bound in bounds if bound is not None]
    by_votes = list(_by_votes(session, viewer, wanted))
    # SQLite tests them in this order, so the cheapest and most selective come first.
    others: list[Condition] = [
        members.where(item_id == Entry.item_id).exists()
        for item_id, members in (*_by_exposure(viewer, wanted), *by_votes)
    ]
    others += _on_entries(session, viewer, wanted)
    if wanted.predicted:
        predicts = is_predicted(
            require_classes(viewer.project), class_named(viewer.project, wanted.predicted)
        )
        others.append(
            sa.exists().where(
                Score.ensemble_id == Entry.ensemble_id, Score.item_id == Entry.item_id, predicts
            )
        )
    if on_items := list(_on_items(session, viewer, wanted)):
        others.append(sa.exists().where(Item.id == Entry.item_id, *on_items))
    return Conditions(by_score, others)


def conditions_on_the_blind(session: Session, viewer: Viewer, wanted: Filter) -> list[Condition] | None:
    """The filter for items that the viewer is blind to, or None if it asks about what is hidden of them."""
    # A dataset that is a label set says what its items are.
    by_set = wanted.dataset and kind_of(viewer.project).has_label_sets
    by_score = (wanted.min_score, wanted.max_score) != (None, None)
    if by_set or by_score or wanted.predicted or wanted.meta or list(_by_votes(session, viewer, wanted)):
        return None
    # As far as the viewer can tell, nobody else has labelled them, and they are in no folder.
    state = "not_mine" if wanted.state == "unlabelled" else wanted.state
    conditions = conditions_of(
        session, viewer, wanted.model_copy(update={"state": state, "name": None})
    ).others
    if wanted.name:
        named = Entry.name.icontains(wanted.name, autoescape=True) | _goes_by(session, viewer, wanted.name)
        conditions += [named, ~viewer.is_denied_the_name_of(Entry.item_id)]
    return conditions


def _goes_by(session: Session, viewer: Viewer, name: str) -> Condition:
    """An object that has several names is listed under its key."""
    kind = kind_of(viewer.project)
    if not kind.has_editions:
        return sa.false()
    exactly = Entry.path.in_(find_typed(session, viewer.project, [name]).values())
    keys = kind.keys_called(viewer.project.id, name)
    return exactly if keys is None else exactly | Entry.path.in_(keys.correlate(None))


def find_shortlist(
    session: Session, viewer: Viewer, wanted: Filter, dataset_ids: Sequence[int]
) -> Sequence[int] | None:
    """The ids of a few items that include every match, if an index on part of the filter gives them."""
    sets = [members for _, members in (*_by_exposure(viewer, wanted), *_by_votes(session, viewer, wanted))]
    for members in (*_by_survey(session, viewer, wanted, dataset_ids), *sets):
        if len(item_ids := session.connection().scalars(members.limit(_FEW + 1)).all()) <= _FEW:
            return item_ids
    return None


def _by_survey(
    session: Session, viewer: Viewer, wanted: Filter, dataset_ids: Sequence[int]
) -> Iterator[sa.Select[int]]:
    """The item that has a survey's whole file name, and the items in the exposures of the filter's dates."""
    if not (survey := kind_of(viewer.project).survey):
        return
    named = sa.select(Entry.item_id).where(Entry.name == wanted.name)
    if wanted.name and survey.exposure_of(wanted.name) and session.scalar(named.limit(1)):
        yield named
    if wanted.since and wanted.until and (exposures := survey.exposures_between(wanted.since, wanted.until)):
        days = datetime.combine(wanted.since, time.min), datetime.combine(wanted.until, time.max)
        # A dataset that was made on those days gives its date to items that have no exposure.
        made_then = sa.exists().where(Dataset.id.in_(dataset_ids), Dataset.created_at.between(*days))
        if not session.scalar(sa.select(made_then)):
            timed = timed_between(Item.group, wanted.since, wanted.until)
            # With "OR", SQLite would read the index from its start.
            each = (_in_exposures(viewer).where(part) for part in (Item.group.between(*exposures), timed))
            yield sa.select(sa.union_all(*each).subquery().c.id)


def _observed_from(viewer: Viewer, day: date) -> Condition:
    """An item that names no exposure takes the date on which its dataset was made."""
    made = sa.select(Dataset.created_at).where(Dataset.id == Entry.dataset_id).correlate(Entry)
    by_dataset = made.scalar_subquery() >= datetime.combine(day, time())
    if not (survey := kind_of(viewer.project).survey):
        return by_dataset
    is_dated = sa.and_(NAMES_AN_EXPOSURE, survey.is_dated(Item.group))
    by_header = is_timed(Item.group), Item.group >= f"{day}T00"
    return sa.case((is_dated, survey.taken_from(Item.group, day)), by_header, else_=by_dataset)


def _on_entries(session: Session, viewer: Viewer, wanted: Filter) -> Iterator[Condition]:
    if wanted.name:
        yield Entry.path.icontains(wanted.name, autoescape=True) | _goes_by(session, viewer, wanted.name)
    if wanted.state == "unlabelled":
        yield ~sa.exists().where(Consensus.item_id == Entry.item_id)
    elif wanted.state == "not_mine":
        yield ~has_voted(viewer.user.id, Entry.item_id)


def _on_items(session: Session, viewer: Viewer, wanted: Filter) -> Iterator[Condition]:
    if wanted.since:
        yield _observed_from(viewer, wanted.since)
    if wanted.until and wanted.until < date.max:
        yield ~_observed_from(viewer, wanted.until + timedelta(days=1))
    for clause in clauses_of(viewer, wanted):
        yield clause.condition(session.get_bind().dialect.name == "sqlite")


def _in_exposures(viewer: Viewer) -> sa.Select[int]:
    return sa.select(Item.id).where(Item.project_id == viewer.project.id, NAMES_AN_EXPOSURE)


def _by_exposure(viewer: Viewer, wanted: Filter) -> Iterator[_Members]:
    items = _in_exposures(viewer)
    if wanted.exposure:
        yield Item.id, items.where(Item.group == wanted.exposure)
    if wanted.state == "bad_exposure":
        bad = sa.select(BadExposure.group).where(BadExposure.project_id == viewer.project.id)
        yield Item.id, items.where(Item.group.in_(bad))


def _by_votes(session: Session, viewer: Viewer, wanted: Filter) -> Iterator[_Members]:
    project = viewer.project
    agreed = sa.select(Consensus.item_id).where(Consensus.project_id == project.id)
    if wanted.label:
        project.taxonomy.check([wanted.label])
        yield Consensus.item_id, agreed.where(Consensus.says(wanted.label))
    if wanted.scanner:
        if not (scanner := find_user(session, wanted.scanner)):
            raise Refused(f"There is no user called {wanted.scanner}.")
        voted = sa.select(Label.item_id).where(
            Label.author_id == scanner.id, has_voted(scanner.id, Label.item_id)
        )
        yield Label.item_id, voted
    match wanted.state:
        case "labelled":
            yield Consensus.item_id, agreed
        case "disputed":
            yield Consensus.item_id, agreed.where(Consensus.contested, Consensus.disputed)
        case "contested":
            yield Consensus.item_id, agreed.where(Consensus.contested)
        case "noted":
            yield Note.item_id, sa.select(Note.item_id)
        case "gold":
            yield Gold.item_id, sa.select(Gold.item_id).where(sa.true() if viewer.is_lead else sa.false())
