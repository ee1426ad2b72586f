"""Opening a home: migrate it, and give it what every installation has from its first start."""

import sqlalchemy as sa

from skysieve.accounts.models import COMMAND_LINE, User
from skysieve.ensembles.services import install_starter
from skysieve.home import Home
from skysieve.projects.models import Project
from skysieve.projects.services import DEFAULT_PROJECTS
from skysieve.settings import Settings


def open_home(settings: Settings) -> Home:
    home = Home(settings)
    home.db.migrate()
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
