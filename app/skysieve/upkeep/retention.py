"""Letting go of pixels. An item's row, scores and metadata stay, and sending it again brings it back."""

from datetime import timedelta

import sqlalchemy as sa

from skysieve.campaigns.models import Draw
from skysieve.core.database import now, update_rows
from skysieve.core.home import Home
from skysieve.core.storage import SMALL_BYTES
from skysieve.ensembles.feed.models import Find
from skysieve.ensembles.models import IMPORTED_SCORES, Ensemble
from skysieve.items.damage import read_contents
from skysieve.items.models import Dataset, Entry, Item
from skysieve.kinds.registry import kind_of
from skysieve.labels.models import Label, Note
from skysieve.projects.models import Project
from skysieve.training.models import SnapshotItem
from skysieve.training.sets.models import LabelSet
from skysieve.upkeep.sweeping import retire
from skysieve_ml.contract import Progress


def drop_pixels(home: Home, project: Project, progress: Progress) -> int:
    """Rewrite each pack without its expendable items, and return how many went."""
    # A prediction of a project's own classes rejects nothing, so age alone never drops its pictures.
    expendable = _expendable(None if kind_of(project).predicts_classes else home.settings.keep_days)
    with home.db.read() as session:
        query = sa.select(Item.pack).distinct().where(Item.project_id == project.id, expendable)
        packs = list(filter(None, session.scalars(query)))
    dropped = 0
    for number, pack in enumerate(packs):
        progress(number / len(packs), "Dropping pixels")
        going = sa.select(Item.id).where(Item.pack == pack, expendable)
        with home.db.read() as session:
            gone = set(session.scalars(going))
            kept = [
                item
                for item in session.scalars(sa.select(Item).where(Item.pack == pack))
                if item.id not in gone
            ]
        contents = read_contents(home, {item.id: item.location for item in kept})
        if len(contents) < len(kept):
            continue  # the pack stays as it is until it has been mended
        moved = home.storage.write_pack(list(contents.values())) if kept else []
        with home.db.write() as session:
            # If someone has labelled one meanwhile, the pack waits for the next tidy-up.
            if unchanged := set(session.scalars(going)) == gone:
                rows = {
                    item.id: {"pack": to.pack, "pack_offset": to.offset}
                    for item, to in zip(kept, moved, strict=True)
                }
                update_rows(session, Item, rows | {id_: {"pack": None, "pack_offset": 0} for id_ in gone})
                session.connection().execute(
                    sa.update(Entry).where(Entry.item_id.in_(gone)).values(verdict=None)
                )
                dropped += len(gone)
            for name in [pack] if unchanged else {to.pack for to in moved}:
                retire(session, project, name)
    return dropped


def _expendable(keep_days: int | None) -> sa.ColumnElement[bool]:
    """What no dataset lists, and old rejects if so set; never what has a label, a note or a snapshot."""
    listed = sa.select(Entry.id).join(Dataset).where(Entry.item_id == Item.id)
    unwanted = ~listed.exists()
    if keep_days:
        wanted = sa.or_(
            Dataset.grown_at > now() - timedelta(days=keep_days),
            Entry.ensemble_id.is_(None),
            # A table of scores from elsewhere may have left it out, so that nothing has rejected it.
            Entry.ensemble_id.in_(sa.select(Ensemble.id).where(Ensemble.recipe == IMPORTED_SCORES)),
            Dataset.id.in_(sa.select(LabelSet.dataset_id).where(LabelSet.word.is_not(None))),
        )
        unwanted |= sa.and_(
            ~listed.where(wanted).exists(),
            *(~sa.exists().where(table.item_id == Item.id) for table in (Find, Draw)),
        )
    return sa.and_(
        Item.size >= SMALL_BYTES,  # an orbit's elements are not worth the loss
        Item.pack.is_not(None),
        unwanted,
        *(~sa.exists().where(table.item_id == Item.id) for table in (Label, Note, SnapshotItem)),
    )
