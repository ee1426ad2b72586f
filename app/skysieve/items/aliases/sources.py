"""Which imports gave each alias, so that withdrawing the last of them takes the alias back."""

from collections.abc import Mapping, Sequence

import sqlalchemy as sa
from sqlalchemy.orm import Session

from skysieve.core.batching import chunked
from skysieve.core.bulk import copy_rows
from skysieve.core.events import Event
from skysieve.core.home import Home
from skysieve.core.lists import among
from skysieve.items.aliases.models import Alias, AliasSource
from skysieve.kinds.contract import Record
from skysieve.projects.models import Project

# Sent with the key that each forgotten alias stood for.
aliases_forgotten = Event[[Session, Project, Mapping[str, str]]]()


def note_aliases(
    session: Session, project: Project, records: Sequence[Record], import_id: int | None
) -> None:
    given = {name for record in records for name in record.aliases if name != record.key}
    if given:
        source = {"project_id": project.id, "import_id": import_id or 0}
        noted = sa.select(AliasSource.alias).filter_by(**source).where(among(AliasSource.alias, given))
        given.difference_update(session.connection().scalars(noted))
        copy_rows(session, AliasSource, [{"alias": name, **source} for name in given])


def forget_aliases(home: Home, project: Project, import_id: int) -> None:
    """Take back the aliases that no other source gave."""
    its_own = AliasSource.project_id == project.id, AliasSource.import_id == import_id
    has_source = sa.exists().where(AliasSource.project_id == project.id, AliasSource.alias == Alias.alias)
    with home.db.read() as session:
        given = session.scalars(sa.select(AliasSource.alias).where(*its_own)).all()
    for chunk in chunked(given):
        with home.db.write() as session:
            run = session.connection().execute
            run(sa.delete(AliasSource).where(*its_own, among(AliasSource.alias, chunk)))
            going = sa.delete(Alias).where(Alias.project_id == project.id, among(Alias.alias, chunk))
            forgotten = run(going.where(~has_source).returning(Alias.alias, Alias.key))
            if keys := {alias: key for alias, key in forgotten}:
                aliases_forgotten.send(session, project, keys)
