import pytest
import sqlalchemy as sa
from alembic.autogenerate import compare_metadata
from alembic.migration import MigrationContext
from alembic.operations import Operations
from alembic.script import ScriptDirectory
from tests.support import noise

from skysieve.core.bulk import copy_rows
from skysieve.core.database import MIGRATIONS, update_rows
from skysieve.core.errors import Refused
from skysieve.core.schema import METADATA
from skysieve.core.settings import Settings
from skysieve.items.models import Entry
from skysieve.site.app import create_app
from skysieve.site.installation import open_home
from skysieve.transfer.watching.models import WatchedFolder


def test_the_migrations_build_the_schema_that_the_models_describe(home):
    with home.db.engine.connect() as connection:
        assert compare_metadata(MigrationContext.configure(connection), METADATA) == []


def test_a_newer_database_is_refused(home):
    with home.db.write() as session:
        session.execute(sa.text("UPDATE alembic_version SET version_num = '9999'"))
    with pytest.raises(Refused, match="newer"):
        open_home(home.settings)


def test_an_upgrade_gives_a_comet_its_prefix_back_and_leaves_other_names(home, cli, tmp_path):
    (tmp_path / "comets.csv").write_text("full_name,q,e,i\nC/1995 O1,0.9,0.995,89\n433,1.1,0.2,10\n")
    cli("import", tmp_path / "comets.csv", "--project", "orbits", "--dataset", "comets")
    (tmp_path / "night/field").mkdir(parents=True)
    (tmp_path / "night/field/a.jpg").write_bytes(noise(1))
    cli("import", tmp_path / "night", "--dataset", "night")
    revision = ScriptDirectory(str(MIGRATIONS)).get_revision("0016").module
    with home.db.write() as session:
        cut_short = sa.update(Entry).where(Entry.path == "C/1995 O1").values(name="1995 O1")
        assert session.connection().execute(cut_short).rowcount == 1
        with Operations.context(MigrationContext.configure(session.connection())):
            revision.upgrade()
        names = dict(session.execute(sa.select(Entry.path, Entry.name)).all())
    assert names == {"C/1995 O1": "C/1995 O1", "433": "433", "field/a.jpg": "a.jpg"}


def test_each_installation_keeps_a_secret_of_its_own(home, tmp_path):
    other = open_home(Settings(home=tmp_path / "other", database_url=None))
    assert create_app(home).secret_key == create_app(home).secret_key != create_app(other).secret_key


@pytest.mark.parametrize("count", [3, 600])
def test_many_rows_are_written_and_changed_as_a_few_are(home, project, count):
    rows = [{"id": 100 + n, "project_id": project.id, "path": b"'%d" % n} for n in range(count)]
    with home.db.write() as session:
        copy_rows(session, WatchedFolder, rows)
        update_rows(
            session, WatchedFolder, {100 + n: {"id": 1000 + n, "settled_ns": n} for n in range(1, count)}
        )
        found = session.execute(sa.select(WatchedFolder.id, WatchedFolder.path, WatchedFolder.settled_ns))
        assert sorted(found) == [(100, b"'0", None), *((1000 + n, b"'%d" % n, n) for n in range(1, count))]
