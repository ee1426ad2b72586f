"""Opening a home: migrate it, and give it what every installation has from its first start."""

import sqlalchemy as sa

from skysieve.accounts.models import COMMAND_LINE, User
from skysieve.ensembles.models import Ensemble
from skysieve.ensembles.services import install_starter
from skysieve.errors import Refused
from skysieve.home import Home
from skysieve.projects.models import Project
from skysieve.projects.services import DEFAULT_PROJECTS
from skysieve.settings import Settings


def open_home(settings: Settings) -> Home:
    home = Home(settings)
    home.db.migrate()
    _check_storage(home)
    with home.db.write() as session:
        if not session.scalar(sa.select(User.id).where(User.name == COMMAND_LINE)):
            session.add(User(name=COMMAND_LINE, active=False))
        for name, (kind, taxonomy) in DEFAULT_PROJECTS.items():
            project = session.scalar(sa.select(Project).where(Project.name == name))
            if not project:
                project = Project(name=name, kind=kind, questions=taxonomy.model_dump(mode="json"))
                session.add(project)
                session.flush()
            if not project.ensemble_id:
                install_starter(home, session, project)
    return home


def _check_storage(home: Home) -> None:
    """With the wrong storage, or an unmounted one, new packs would go where no other process looks."""
    with home.db.read() as session:
        folders = session.scalars(sa.select(Ensemble.folder)).all()
    if folders and not any(home.storage.sizes(f"ensembles/{folder}") for folder in folders):
        raise Refused(
            f"The database's packs/ and ensembles/ are not in {home.storage.url}. Check SKYSIEVE_STORAGE_URL."
        )
