import pytest
import sqlalchemy as sa
from alembic.autogenerate import compare_metadata
from alembic.migration import MigrationContext

from skysieve.core.errors import Refused
from skysieve.core.schema import METADATA
from skysieve.core.settings import Settings
from skysieve.site.app import create_app
from skysieve.site.installation import open_home


def test_the_migrations_build_the_schema_that_the_models_describe(home):
    with home.db.engine.connect() as connection:
        assert compare_metadata(MigrationContext.configure(connection), METADATA) == []


def test_a_newer_database_is_refused(home):
    with home.db.write() as session:
        session.execute(sa.text("UPDATE alembic_version SET version_num = '9999'"))
    with pytest.raises(Refused, match="newer"):
        open_home(home.settings)


def test_each_installation_keeps_a_secret_of_its_own(home, tmp_path):
    other = open_home(Settings(home=tmp_path / "other", database_url=None))
    assert create_app(home).secret_key == create_app(home).secret_key != create_app(other).secret_key
