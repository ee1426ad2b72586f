"""Opening a home: migrate it, and give it what every installation has from its first start."""

import sqlalchemy as sa

from skysieve.accounts.models import COMMAND_LINE, User
from skysieve.accounts.services import secret_named
from skysieve.core.errors import Refused
from skysieve.core.features import modules_named
from skysieve.core.home import Home
from skysieve.core.settings import Settings
from skysieve.core.storage import ensemble_path, pack_path
from skysieve.ensembles.models import Ensemble
from skysieve.ensembles.services import install_starter
from skysieve.items.models import Item
from skysieve.kinds.projects import default_projects
from skysieve.projects.models import Project
from skysieve.upkeep.sweeping import SIGNATURE, SIGNATURE_DIGITS


def open_home(settings: Settings) -> Home:
    modules_named("models")  # tables refer to those of higher floors by name
    home = Home(settings)
    home.db.migrate()
    _check_storage(home)
    home.storage.signature = secret_named(home, SIGNATURE)[:SIGNATURE_DIGITS]
    if not _is_installed(home):  # asked first, so that a command that only reads needs no turn
        _install(home)
    return home


def _is_installed(home: Home) -> bool:
    with home.db.read() as session:
        has_author = session.scalar(sa.select(User.id).where(User.name == COMMAND_LINE))
        current = {name: id_ for name, id_ in session.execute(sa.select(Project.name, Project.ensemble_id))}
    defaults = default_projects().items()
    return bool(has_author) and all(
        name in current and (current[name] or not kind.starter) for name, kind in defaults
    )


def _install(home: Home) -> None:
    with home.db.write() as session:
        if not session.scalar(sa.select(User.id).where(User.name == COMMAND_LINE)):
            session.add(User(name=COMMAND_LINE, active=False))
        for name, kind in default_projects().items():
            project = session.scalar(sa.select(Project).where(Project.name == name))
            if not project:
                questions = kind.questions_for((), multiple=False).model_dump(mode="json")
                project = Project(name=name, kind=kind.name, questions=questions)
                session.add(project)
                session.flush()
            if not project.ensemble_id:
                install_starter(home, session, project)


def _check_storage(home: Home) -> None:
    """With the wrong storage, or an unmounted one, new packs would go where no other process looks."""
    with home.db.read() as session:
        folders = session.scalars(sa.select(Ensemble.folder)).all()
        newest = sa.select(Item.pack).where(Item.pack.is_not(None)).order_by(Item.id.desc()).limit(1)
        packs = session.scalars(newest).all()
    paths = [*map(ensemble_path, folders), *map(pack_path, filter(None, packs))]
    if paths and not any(map(home.storage.sizes, paths)):
        raise Refused(
            f"The database's packs/ and ensembles/ are not in {home.storage.url}. Check SKYSIEVE_STORAGE_URL."
        )
