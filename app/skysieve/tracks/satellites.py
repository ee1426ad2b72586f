"""A project's files of two-line elements."""

import zlib
from collections.abc import Sequence
from typing import IO

import sqlalchemy as sa
from sqlalchemy.orm import Session

from skysieve.accounts.audit.services import audit
from skysieve.core.errors import NotFound, Refused
from skysieve.core.home import Home
from skysieve.kinds.contract import name_of
from skysieve.projects.models import Project
from skysieve.tracks.models import SatelliteFile
from skysieve.tracks.queueing import check_holds_streaks, queue_latest_nights
from skysieve_ml.tracks.satellites import MAX_AGE_DAYS, Satellite, read_elements

# The whole public catalogue is about 5 MB.
MAX_BYTES = 16 << 20


def add_file(home: Home, project: Project, name: str, file: IO[bytes]) -> SatelliteFile:
    """Store a file of elements, unless the project has it already."""
    check_holds_streaks(project)
    name = "".join(filter(str.isprintable, name_of(name)))[:200] or "elements"
    if len(content := file.read(MAX_BYTES + 1)) > MAX_BYTES:
        raise Refused(f"{name} is over {MAX_BYTES >> 20} MB, which is too large for two-line elements.")
    try:
        text = content.decode(
            "utf-16" if content.startswith((b"\xff\xfe", b"\xfe\xff")) else "utf-8-sig", "replace"
        )
        epochs = [satellite.epoch_mjd for satellite in read_elements(text)]
    except ValueError as error:
        raise Refused(f"{name} cannot be read as two-line elements: {error}.") from None
    if not epochs:
        raise Refused(f"{name} is empty.")
    same = {"project_id": project.id, "checksum": zlib.crc32(text.encode()), "count": len(epochs)}
    with home.db.write() as session:
        if not (stored := session.scalar(sa.select(SatelliteFile).filter_by(**same))):
            stored = SatelliteFile(**same, name=name, text=text, first_mjd=min(epochs), last_mjd=max(epochs))
            session.add(stored)
            audit(session, f"added the satellites of {name} to {project.name}")
            queue_latest_nights(session)
    return stored


def list_files(session: Session, project: Project) -> Sequence[SatelliteFile]:
    return session.scalars(
        sa.select(SatelliteFile).filter_by(project_id=project.id).order_by(SatelliteFile.id)
    ).all()


def remove_file(session: Session, project: Project, file_id: int) -> None:
    stored = session.get(SatelliteFile, file_id)
    if not stored or stored.project_id != project.id:
        raise NotFound(f"{project.name} has no such file of satellites.")
    session.delete(stored)
    audit(session, f"removed the satellites of {stored.name} from {project.name}")
    queue_latest_nights(session)


def satellites_on(session: Session, project: Project, mjd: float) -> list[Satellite]:
    """For each satellite, the elements that are nearest to a date, if they are near enough."""
    near = SatelliteFile.first_mjd < mjd + MAX_AGE_DAYS, SatelliteFile.last_mjd > mjd - MAX_AGE_DAYS
    texts = session.scalars(sa.select(SatelliteFile.text).filter_by(project_id=project.id).where(*near))
    aged = [(abs(each.epoch_mjd - mjd), each) for text in texts for each in read_elements(text)]
    nearest = {each.number: each for age, each in sorted(aged, reverse=True) if age < MAX_AGE_DAYS}
    return list(nearest.values())


def note_on(satellites: Sequence[Satellite]) -> str:
    if not satellites:
        return (
            f"Not checked for satellites: no two-line elements are within {MAX_AGE_DAYS:g} days of the night."
        )
    return f"Checked against {len(satellites):,} satellite{'s' * (len(satellites) != 1)}."
