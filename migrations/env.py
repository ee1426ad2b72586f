"""Alembic's entry point. SkySieve passes a connection that holds the writer's turn; `alembic` does not."""

from typing import Literal

from alembic import context
from alembic.autogenerate.api import AutogenContext
from sqlalchemy import BigInteger, Connection

from skysieve.core.home import Home
from skysieve.core.schema import METADATA
from skysieve.core.settings import Settings
from skysieve.labels.models import WordList, WordSet


def render(what: str, thing: object, generated: AutogenContext) -> str | Literal[False]:
    """Spell our column types so that a migration does not depend on the models."""
    if what == "type" and isinstance(thing, BigInteger):
        generated.imports.add("from skysieve.core.database import INT64")
        return "INT64"
    return "sa.Text()" if what == "type" and isinstance(thing, WordSet | WordList) else False


def run(connection: Connection) -> None:
    context.configure(connection, target_metadata=METADATA, render_as_batch=True, render_item=render)
    context.run_migrations()


if given := context.config.attributes.get("connection"):
    run(given)
else:
    with Home(Settings()).db.write() as session:
        run(session.connection())
