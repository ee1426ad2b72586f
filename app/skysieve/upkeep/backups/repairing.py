"""Mending a home from a backup. Only a copy that passes the home's own checksum is taken."""

from collections import defaultdict
from collections.abc import Collection, Mapping
from pathlib import Path

import sqlalchemy as sa

from skysieve.core.batching import chunked
from skysieve.core.home import Home
from skysieve.core.storage import Location, ensemble_is_whole, ensemble_path, pack_path
from skysieve.ensembles.services import queue_unscored
from skysieve.items.mending import replace_contents
from skysieve.items.models import LOCATION, Item
from skysieve.upkeep.backups import layout
from skysieve.upkeep.backups.reading import Backup, database_of
from skysieve.upkeep.verifying import Findings, find_damage


def repair(home: Home, backup: Backup, findings: Findings) -> Findings:
    """Mend what it can of these findings, and return what is still wrong."""
    left = _take_contents(home, backup, {each: each for each in findings.contents})
    if left:
        _take_contents(home, backup, _earlier_places(home, backup, left))
    for project, ensemble in findings.ensembles:
        if _take_ensemble(home, backup, ensemble.folder):
            with home.db.write() as session:
                queue_unscored(session, project)
    return find_damage(home, lambda *_: None, {each.pack for each in findings.contents})


def _take_contents(home: Home, backup: Backup, places: Mapping[Location, Location]) -> set[Location]:
    """Given each content's place here and in the backup, mend it. Returns those that it could not."""
    by_pack: defaultdict[str, list[Location]] = defaultdict(list)
    for ours, theirs in places.items():
        by_pack[pack_path(theirs.pack)].append(ours)
    left = set(places)
    for path in by_pack.keys() & backup.paths:
        block = backup.read(path)
        good = {ours: content for ours in by_pack[path] if (content := places[ours].cut_from(block))}
        replace_contents(home, good)
        left -= good.keys()
    return left


def _earlier_places(home: Home, backup: Backup, contents: Collection[Location]) -> dict[Location, Location]:
    """Where the backup's own database has these contents, which retention or mending may since have moved."""
    query = sa.select(Item.project_id, Item.key, *LOCATION)
    with home.db.read() as session:
        ours = {
            (row[0], row[1], row[5]): location
            for packs in chunked({each.pack for each in contents})
            for row in session.execute(query.where(Item.pack.in_(packs)))
            if (location := Location._make(row[2:])) in contents
        }
    places = {}
    with database_of(backup, home.path) as copy, copy.read() as session:
        for chunk in chunked(ours):
            projects, keys, _ = zip(*chunk, strict=True)
            for row in session.execute(query.where(Item.project_id.in_(set(projects)), Item.key.in_(keys))):
                if row.pack and (here := ours.get((row[0], row[1], row[5]))):
                    places[here] = Location._make(row[2:])
    return places


def _take_ensemble(home: Home, backup: Backup, name: str) -> bool:
    # A backup may date from before the checksum was added to the name.
    for theirs in (name, name.partition("-")[0]):
        paths = sorted(path for path in backup.paths if layout.owner_of(path) == ensemble_path(theirs))
        files = {Path(path).name: backup.read(path) for path in paths}
        if files and ensemble_is_whole(name, files.items()):
            for path in home.storage.sizes(ensemble_path(name)):
                if Path(path).name not in files:
                    home.storage.delete(path)
            for file_name, content in files.items():
                with home.storage.create(f"{ensemble_path(name)}/{file_name}") as file:
                    file.write(content)
            return True
    return False
