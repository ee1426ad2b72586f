"""Removing packs that no row points at, as a crash or two uploads of the same files leave behind."""

import re
from datetime import timedelta

import sqlalchemy as sa
from sqlalchemy.orm import Session

from skysieve.core.batching import chunked
from skysieve.core.database import now
from skysieve.core.home import Home
from skysieve.core.storage import pack_path
from skysieve.items.damage import HOLDERS, packs_in_use
from skysieve.items.models import Damage
from skysieve.jobs.models import Job
from skysieve.projects.models import Project
from skysieve.upkeep.models import RetiredPack

# An upload may be about to point at a pack, and a backup or a job may still be reading one.
RETIRED_FOR = timedelta(days=2)
# The name of the secret with whose first digits a database signs its packs.
SIGNATURE, SIGNATURE_DIGITS = "packs", 8
_PACK_FILE = re.compile(r"packs/[0-9a-f]{2}/(?P<name>(?P<stem>[0-9a-f]{32})\.tar(\.[0-9a-f.]*partial)?)")


def retire(session: Session, project: Project, pack: str) -> None:
    session.merge(RetiredPack(name=pack, project_id=project.id, retired_at=now()))


def retire_unused_packs(home: Home, project: Project) -> None:
    """Retire the packs that this database signed and does not use, whichever project they were for.

    Any other may belong to a second database on the same storage, such as the original of a restored copy.
    """
    packs = filter(None, map(_PACK_FILE.fullmatch, home.storage.sizes("packs")))
    stored = {pack["name"] for pack in packs if pack["stem"][-SIGNATURE_DIGITS:] == home.storage.signature}
    with home.db.read() as session:
        unused = stored - packs_in_use(session) - set(session.scalars(sa.select(RetiredPack.name)))
    for chunk in chunked(unused):
        with home.db.write() as session:
            for pack in chunk:
                retire(session, project, pack)


def delete_retired_packs(home: Home, project: Project) -> int:
    """Delete those whose time is up, and return how many. One that has come into use is no longer retired."""
    in_use = sa.or_(*(sa.exists().where(table.pack == RetiredPack.name) for table in HOLDERS))
    with home.db.write() as session:
        session.connection().execute(sa.delete(RetiredPack).where(in_use))
        running = sa.select(sa.func.min(Job.created_at)).where(Job.state == "running", Job.task != "tidy")
        before = min(now() - RETIRED_FOR, session.scalar(running) or now())
        due = RetiredPack.project_id == project.id, RetiredPack.retired_at < before
        names = session.scalars(sa.select(RetiredPack.name).where(*due)).all()
    for name in names:
        home.storage.delete(pack_path(name))
        with home.db.write() as session:
            session.execute(sa.delete(RetiredPack).where(RetiredPack.name == name))
            session.execute(sa.delete(Damage).where(Damage.pack == name))
    return len(names)
