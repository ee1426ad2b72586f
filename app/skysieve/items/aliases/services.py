"""An item keeps the key that it first came under, so an asteroid keeps its labels when it is numbered."""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import replace

import sqlalchemy as sa
from sqlalchemy.orm import Session

from skysieve.core.batching import chunked
from skysieve.core.bulk import copy_rows
from skysieve.core.home import Home
from skysieve.core.lists import among
from skysieve.items.aliases.models import Alias
from skysieve.items.models import Item
from skysieve.items.storing import in_storing_lane
from skysieve.kinds.contract import Record
from skysieve.kinds.registry import kind_of
from skysieve.projects.models import Project


def find_keys(session: Session, project: Project, names: Iterable[str]) -> dict[str, str]:
    """The key that each name stands for, where the project knows the name."""
    found: dict[str, str] = {}
    for chunk in chunked(names):
        aliases = sa.select(Alias.alias, Alias.key).where(Alias.project_id == project.id)
        found |= {alias: key for alias, key in session.execute(aliases.where(among(Alias.alias, chunk)))}
        keys = sa.select(Item.key).where(Item.project_id == project.id, among(Item.key, chunk))
        found |= {key: key for key in session.scalars(keys)}
    return found


def find_typed(session: Session, project: Project, names: Iterable[str]) -> dict[str, str]:
    """`find_keys` for names as people type them, which the kind may know other spellings of."""
    spellings = {name: kind_of(project).spellings_of(name) for name in names}
    known = find_keys(session, project, {each for spelled in spellings.values() for each in spelled})
    found = {name: [known[each] for each in spelled if each in known] for name, spelled in spellings.items()}
    return {name: keys[0] for name, keys in found.items() if keys}


def aliases_by_key(session: Session, project: Project, keys: Iterable[str]) -> defaultdict[str, list[str]]:
    found = defaultdict(list)
    for chunk in chunked(keys):
        query = sa.select(Alias.key, Alias.alias).where(Alias.project_id == project.id, Alias.key.in_(chunk))
        for key, alias in sorted(session.connection().execute(query)):
            found[key].append(alias)
    return found


def under_known_keys(
    home: Home, project: Project, records: Sequence[Record], *, remember: bool = True
) -> list[Record]:
    """The records, each under the key that the project already has for it. A dry run remembers no alias."""
    if not any(record.aliases for record in records):
        return list(records)
    if not remember:
        with home.db.read() as session:
            return _settle(session, project, records)[0]

    def settle(session: Session) -> list[Record]:
        settled, aliases = _settle(session, project, records)
        copy_rows(session, Alias, aliases)
        return settled

    return in_storing_lane(home, project, settle)


def _settle(
    session: Session, project: Project, records: Sequence[Record]
) -> tuple[list[Record], list[dict[str, object]]]:
    """The records under their keys, and the rows of the aliases that are new."""
    settled, fresh = [], []
    known = find_keys(session, project, {name for record in records for name in record.aliases})
    for record in records:
        key = next((known[name] for name in record.aliases if name in known), record.key)
        for name in record.aliases:
            if name not in known and name != key:
                fresh.append({"project_id": project.id, "alias": name, "key": key})
            known.setdefault(name, key)
        settled.append(record if key == record.key else replace(record, key=key, path=key, group=key))
    return settled, fresh
