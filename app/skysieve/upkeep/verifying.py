"""Checking every stored byte against the database."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass, field

import sqlalchemy as sa
from sqlalchemy.orm import Session

from skysieve.core.home import Home
from skysieve.core.storage import Location, has_checksum, pack_path
from skysieve.ensembles.models import Ensemble
from skysieve.items.damage import locations_in, name_damaged, packs_in_use, remember
from skysieve.items.mending import found_whole
from skysieve.items.models import Damage
from skysieve.kinds.registry import kind_of
from skysieve.projects.models import Project
from skysieve_ml.contract import Progress


@dataclass
class Findings:
    # A line for each thing that is wrong. Under a pack's line, an indented one names each of its items.
    lines: list[str] = field(default_factory=list)
    problems: int = 0
    contents: list[Location] = field(default_factory=list)
    ensembles: list[tuple[Project, Ensemble]] = field(default_factory=list)

    def add(self, problem: str, details: Sequence[str] = ()) -> None:
        self.lines += [problem, *(f"  {line}" for line in details)]
        self.problems += 1


def find_damage(home: Home, progress: Progress, packs: Collection[str] | None = None) -> Findings:
    """Check the database, every ensemble, and these packs or else all. The record of damage is updated."""
    findings = Findings()
    with home.db.read() as session:
        for line in session.scalars(sa.text("PRAGMA quick_check")) if home.db.is_sqlite else ():
            if line != "ok":
                findings.add(f"database: {line}")
        packs = packs_in_use(session) if packs is None else packs
        ensembles = stored_ensembles(session)
    for number, pack in enumerate(sorted(packs)):
        progress(number / len(packs), "Checking packs")
        _check_pack(home, pack, findings)
    for project, ensemble in ensembles:
        if problem := ensemble_damage(home, project, ensemble):
            findings.add(problem)
            findings.ensembles.append((project, ensemble))
    return findings


def check_known_damage(home: Home) -> None:
    """Look again at the packs that were found damaged, which may have been put back since."""
    with home.db.read() as session:
        packs = session.scalars(sa.select(Damage.pack).distinct()).all()
    for pack in packs:
        _check_pack(home, pack, Findings())


def stored_ensembles(session: Session) -> list[tuple[Project, Ensemble]]:
    query = sa.select(Project, Ensemble).join(Ensemble, Ensemble.project_id == Project.id)
    return [(project, each) for project, each in session.execute(query.order_by(Ensemble.id))]


def ensemble_damage(home: Home, project: Project, ensemble: Ensemble) -> str | None:
    try:
        home.storage.check_ensemble(ensemble.folder)
        if not ensemble.holds_only_scores:
            kind_of(project).load(home.storage.ensemble_folder(ensemble.folder))
    except ConnectionError:
        raise  # an outage says nothing about the files
    except Exception as error:  # each runtime has errors of its own
        return f"version {ensemble.version} of {project.name} does not load: {error}"
    return None


def _check_pack(home: Home, pack: str, findings: Findings) -> None:
    with home.db.read() as session:
        locations = locations_in(session, pack)
    contents = dict(zip(locations, home.storage.read_many(locations), strict=True))
    found_whole(home, [each for each in locations if contents[each] is not None])
    if bad := [each for each in locations if contents[each] is None]:
        remember(home, bad)
        with home.db.read() as session:
            names = name_damaged(session, bad)
        state = "is damaged" if home.storage.exists(pack_path(pack)) else "is missing"
        findings.add(f"{pack_path(pack)} {state}: {len(bad)} of {len(locations)} items cannot be read", names)
        findings.contents += bad


def add_checksums(home: Home, project: Project) -> None:
    """Store again, under a name with a checksum, each ensemble that has none and still loads."""
    with home.db.read() as session:
        ours = [each for owner, each in stored_ensembles(session) if owner.id == project.id]
    for each in ours:
        if not has_checksum(each.folder) and not ensemble_damage(home, project, each):
            name = home.storage.write_ensemble(home.storage.ensemble_folder(each.folder), each.folder)
            with home.db.write() as session:
                session.get_one(Ensemble, each.id).folder = name
