"""A night's plausible items, best first and by exposure, and the keepers among all its items."""

import zlib
from collections import defaultdict
from collections.abc import Container, Iterator
from datetime import datetime
from typing import Any

import sqlalchemy as sa
from pydantic import BaseModel, Field
from sqlalchemy.orm import Session

from skysieve.core.home import Home
from skysieve.core.lists import among
from skysieve.core.spreadsheets import write_table
from skysieve.ensembles.scoring import PLAUSIBLE
from skysieve.items.membership import spans
from skysieve.items.models import Dataset, Entry, Item
from skysieve.items.synthetic import is_synthetic
from skysieve.kinds.registry import kind_of
from skysieve.labels.exposures import exposure_of, in_bad_exposure
from skysieve.labels.models import BadExposure, Consensus, Label
from skysieve.review.blindness import Viewer
from skysieve.review.browsing.tiles import Tile, tiles_of
from skysieve.review.browsing.walking import ENTRIES

# A trailed star field has hundreds, and a few show what it is. The rest follow as these are answered.
SHOWN_PER_EXPOSURE = 12
# No more than this many of the best are ranked, beside those of bad exposures.
_RANKED = 10_000


class Exposure(BaseModel):
    exposure: str | None
    observed_at: datetime | None
    item_id: str = Field(description="Any of its items, by which to mark it.")
    count: int
    tiles: list[Tile]


class Candidates(BaseModel):
    exposures: list[Exposure]
    bad_exposures: list[Exposure]
    plausible: int
    unanswered: int
    capped: bool = Field(description="There are too many to rank, so the counts are of the best only.")
    more: bool = Field(description="A higher `limit` would show more.")
    blind: int = Field(description="The dataset's items, of any score, that you must judge blind first.")


def stamp_of(session: Session, viewer: Viewer, dataset: Dataset) -> str:
    """Text that changes when the dataset's candidates may have. It is cheap enough to poll."""
    scores = sa.select(sa.func.count(), sa.func.sum(Entry.verdict)).where(_plausible(viewer, dataset))
    last_label = sa.select(Label.id).where(viewer.sees(Label.item_id)).order_by(Label.id.desc()).limit(1)
    marks = sa.select(sa.func.count(), sa.func.max(BadExposure.created_at))
    facts = [session.execute(query).all() for query in (scores, marks, last_label)]
    return f"{dataset.id}-{zlib.crc32(repr(facts).encode())}"


def candidates_in(
    session: Session,
    viewer: Viewer,
    dataset: Dataset,
    limit: int,
    only_unanswered: bool,
    shown_apart: Container[int] = (),
) -> Candidates:
    """Exposures in order of their best candidate, up to about `limit` tiles.

    The items in `shown_apart` are counted, but get no tile here.
    """
    query = (
        sa.select(Entry.item_id, Entry.id, Item.key, Item.group)
        .add_columns(sa.exists().where(Consensus.item_id == Entry.item_id).label("answered"))
        .join(Item, Item.id == Entry.item_id)
        .where(_plausible(viewer, dataset), ~is_synthetic(viewer.project, Entry.item_id))
        .order_by(Entry.verdict.desc(), Entry.id.desc())
    )
    bad = set(
        session.scalars(sa.select(BadExposure.group).where(BadExposure.project_id == dataset.project_id))
    )
    groups: defaultdict[str, list[Any]] = defaultdict(list)
    met, ranked = set(), 0
    with session.connection().execute(query.execution_options(yield_per=1000)) as found:
        for row in found:
            item_id, *_, group, _ = row
            if item_id not in met:
                met.add(item_id)
                groups[group].append(row)
                if (ranked := ranked + (group not in bad)) == _RANKED:
                    break

    shown: dict[str, list[Any]] = {}
    room, unanswered, more = limit, 0, False
    for group, rows in groups.items():
        if group in bad:
            continue
        waiting = [row for row in rows if not row.answered]
        unanswered += len(waiting)
        rows, waiting = ([row for row in each if row.item_id not in shown_apart] for each in (rows, waiting))
        held_back = {row.item_id for row in waiting[SHOWN_PER_EXPOSURE:]}
        chosen = [row for row in (waiting if only_unanswered else rows) if row.item_id not in held_back]
        if chosen and room > 0:
            shown[group], room = chosen, room - len(chosen)
        elif chosen:
            more = True
    # Only now are the entries' own rows read, which lie all over their table.
    entry_ids = [row.id for rows in shown.values() for row in rows]
    entries = {row.id: row for row in session.execute(ENTRIES.where(among(Entry.id, entry_ids)))}
    tiles = dict(zip(entries, tiles_of(session, viewer, list(entries.values())), strict=True))

    def exposure(group: str, its_tiles: list[Tile]) -> Exposure:
        best = groups[group][0]
        name = exposure_of(best.key, group)
        return Exposure(
            exposure=name,
            observed_at=kind_of(viewer.project).observation_of({}, name).start,
            item_id=str(best.item_id),
            count=len(groups[group]),
            tiles=its_tiles,
        )

    return Candidates(
        exposures=[
            exposure(group, [tiles[row.id] for row in rows if row.id in tiles])
            for group, rows in shown.items()
        ],
        bad_exposures=[exposure(group, []) for group in groups if group in bad],
        plausible=ranked,
        unanswered=unanswered,
        capped=ranked == _RANKED,
        more=more,
        blind=session.scalars(_blind(viewer, dataset)).one(),
    )


def export_keepers(home: Home, viewer: Viewer, dataset: Dataset) -> Iterator[str]:
    """CSV of the items agreed to be keepers, whatever their score, with times, coordinates and metadata."""
    project = viewer.project
    query = (
        sa.select(Entry.item_id, Entry.name, Entry.verdict, Item.key, Item.group, Item.meta, Consensus.votes)
        .join(Item, Item.id == Entry.item_id)
        .join(Consensus, Consensus.item_id + 0 == Entry.item_id)
        # "+ 0" makes SQLite start from the labels, which are far fewer than a night's entries.
        .where(spans(dataset, Consensus.item_id), Entry.dataset_id + 0 == dataset.id)
        .where(Consensus.says(project.taxonomy.keeper), ~Consensus.disputed, ~in_bad_exposure(Entry.item_id))
        .where(viewer.sees(Entry.item_id), ~is_synthetic(project, Entry.item_id))
        .order_by(Item.group, Entry.id)
    )
    with home.db.read() as session:
        rows = {row.item_id: row for row in session.execute(query)}.values()
    kind = kind_of(project)
    fixed = ["name", "exposure", "start_utc", "end_utc", *kind.time_and_place_keys, "score", "votes"]
    others = [key for key in dict.fromkeys(key for row in rows for key in row.meta) if key not in fixed]

    def cells(row: Any) -> list[object]:
        exposure = exposure_of(row.key, row.group)
        times = kind.observation_of(row.meta, exposure)
        return [
            row.name,
            exposure,
            *(time and time.isoformat(timespec="milliseconds") for time in times),
            *(_as_number(row.meta.get(key)) for key in kind.time_and_place_keys),
            None if row.verdict is None else round(row.verdict, 6),
            row.votes,
            *(row.meta.get(key) for key in others),
        ]

    return write_table([*fixed, *others], map(cells, rows))


def _as_number(value: object) -> object:
    """A table's cells are stored as text, and a declination such as "-5.2" would be escaped as a formula."""
    try:
        return float(value) if isinstance(value, str) else value
    except ValueError:
        return value


def _plausible(viewer: Viewer, dataset: Dataset) -> sa.ColumnElement[bool]:
    return sa.and_(Entry.dataset_id == dataset.id, Entry.verdict >= PLAUSIBLE, viewer.sees(Entry.item_id))


def _blind(viewer: Viewer, dataset: Dataset) -> sa.Select[int]:
    count = sa.select(sa.func.count(Entry.item_id.distinct()))
    return count.where(Entry.dataset_id == dataset.id, viewer.among_the_blind(Entry.item_id))
