"""Making a project with its first ensemble, and changing its settings with the rescoring that follows."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field

from sqlalchemy.orm import Session

from skysieve.accounts.audit.services import audit
from skysieve.accounts.models import User
from skysieve.core.errors import Refused
from skysieve.core.home import Home
from skysieve.ensembles.models import Ensemble
from skysieve.ensembles.services import add_version, install_starter, queue_scoring, with_networks
from skysieve.items.services import list_datasets
from skysieve.kinds.projects import checked_settings, create_project
from skysieve.kinds.registry import kind_of, kind_titled
from skysieve.projects.models import Project
from skysieve.training.promotion import promote


@dataclass(frozen=True, slots=True)
class NewProject:
    name: str
    description: str = ""
    # A kind's title. The default is the kind whose projects have classes of their own.
    kind: str | None = None
    classes: Sequence[str] = ()
    multiple: bool = False
    settings: Mapping[str, object] = field(default_factory=dict)


def start_project(home: Home, session: Session, lead: User | None, new: NewProject) -> Project:
    if not new.kind and not new.classes:
        raise Refused("A project needs a kind, such as streaks, or classes of its own.")
    kind = kind_titled(new.kind) if new.kind else None
    project = create_project(
        session, lead, new.name, new.description, new.classes, multiple=new.multiple, kind=kind
    )
    project.settings = checked_settings(project, new.settings)
    install_starter(home, session, project)
    return project


def change_settings(home: Home, session: Session, project: Project, changes: Mapping[str, object]) -> bool:
    """Change the settings that are named, where None clears one. Says whether rescoring was queued.

    A version's scores never change. So where items are now read differently, the same networks become a new
    version, which scores them again.
    """
    project = session.get_one(Project, project.id)
    settings, before = checked_settings(project, changes), kind_of(project).settings
    if settings == project.settings:
        return False
    project.settings = settings
    audit(session, f"changed the settings of {project.name}")
    datasets = list_datasets(session, project)
    if kind_of(project).settings.reads_like(before) or not datasets:
        return False
    if not (current := with_networks(session, project)):
        return False
    again = Ensemble(
        folder=home.storage.write_ensemble(home.storage.ensemble_folder(current.folder)),
        recipe=current.recipe,
        thresholds=current.thresholds,
        outcome=f"The networks of version {current.version}, under the project's new settings.",
    )
    promote(session, project, add_version(session, project, again).version)
    for dataset in datasets:
        queue_scoring(session, project, dataset)
    return True
