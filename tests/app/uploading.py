"""What the tests of imports and exports share."""

import io
import json
import zipfile

import pytest
import sqlalchemy as sa
from tests.support import multipart

from skysieve.items.models import Entry, Item

ON_SQLITE_ALONE = pytest.mark.parametrize("database_url", ["sqlite"], indirect=True)


def stored(home):
    with home.db.read() as session:
        rows = session.execute(sa.select(Entry.path, Item).join(Item).order_by(Entry.id))
        return {path: home.storage.read(item.location) for path, item in rows}


def zipped(files, compression=zipfile.ZIP_STORED):
    content = io.BytesIO()
    with zipfile.ZipFile(content, "w", compression) as archive:
        for path, data in files.items():
            archive.writestr(path, data)
    return content.getvalue()


def unzipped(content):
    with zipfile.ZipFile(io.BytesIO(content)) as archive:
        return {name: archive.read(name) for name in archive.namelist()}


def upload(client, files, labels=None, dataset="night", project="streaks", mapping=None, **fields):
    body = multipart(files, labels) | fields | {"mapping": json.dumps(mapping or {})}
    return client.post(f"/api/v1/projects/{project}/datasets/{dataset}/items", data=body)


def counts(response):
    return response.json["new"], response.json["known"], response.json["rejected"]


def exported(client, project="streaks"):
    return client.get(f"/api/v1/projects/{project}/labels.csv").text.splitlines()[1:]


def vote(client, item, *words, project="streaks"):
    body = {"key": f"k{item}-{len(words)}", "answers": [{"item": str(item), "words": words}]}
    assert client.post(f"/api/v1/projects/{project}/submissions", json=body).status_code < 300


def row_counts(home):
    with home.db.read() as session:
        tables = ("items", "entries", "datasets", "labels", "submissions", "imports", "jobs")
        return {table: session.scalar(sa.text(f"SELECT count(*) FROM {table}")) for table in tables}
