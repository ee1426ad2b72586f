"""One installation's state, as services receive it."""

import sqlalchemy as sa

from skysieve.core.database import Database
from skysieve.core.errors import Refused
from skysieve.core.settings import Settings
from skysieve.core.storage import Storage

MOVED_DATABASE = "skysieve.db.moved"


class Home:
    def __init__(self, settings: Settings) -> None:
        self.settings = settings
        self.path = settings.home.expanduser().resolve()
        self.path.mkdir(mode=0o700, parents=True, exist_ok=True)
        if not settings.database_url and (self.path / MOVED_DATABASE).exists():
            raise Refused(f"The database of {self.path} was moved. Set SKYSIEVE_DATABASE_URL to its address.")
        sqlite = sa.URL.create("sqlite", database=str(self.path / "skysieve.db"))
        self.db = Database(settings.database_url or sqlite)
        self.storage = Storage(
            settings.storage_url or str(self.path), self.path / "cache", "SKYSIEVE_STORAGE_URL"
        )
