"""Exporting labelled images for training elsewhere."""

import tempfile
from collections import Counter
from collections.abc import Iterator
from functools import cache
from typing import Any, NamedTuple

import orjson
import sqlalchemy as sa

from skysieve.core.batching import chunked
from skysieve.core.database import now
from skysieve.core.home import Home
from skysieve.core.spreadsheets import write_table
from skysieve.core.storage import Location
from skysieve.items.damage import read_contents
from skysieve.items.models import LOCATION, Dataset, Entry, Item
from skysieve.items.services import image_kind
from skysieve.labels.exporting import answer_cells, naming
from skysieve.labels.exposures import in_bad_exposure
from skysieve.labels.models import Consensus
from skysieve.labels.tables import MANIFEST_MARK, question_columns
from skysieve.projects.models import Project
from skysieve.projects.taxonomy import Words
from skysieve.projects.vocabulary import shortest
from skysieve.transfer.exports.zipping import Member, one_part, zip_stream

_READ_AT_ONCE = 200
_MAX_FOLDER_BYTES = 200


class LabelledImage(NamedTuple):
    id: int
    name: str
    # Another item of the export has the same name.
    name_is_shared: bool
    words: Words
    content: bytes


class LabelledImages:
    """The images with an agreed label, from one query, and the manifest of what was and was not given."""

    def __init__(self, home: Home, project: Project, dataset: Dataset | None) -> None:
        image_kind(project)
        self._home, self._project, self._dataset = home, project, dataset
        self._count = 0
        self._left_out: list[dict[str, str]] = []

    def __iter__(self) -> Iterator[LabelledImage]:
        named = naming(self._project, self._dataset, Consensus.item_id)
        why_not = sa.case(
            (Item.pack.is_(None), "its pixels were dropped by the retention setting"),
            (Consensus.disputed, "its votes are tied"),
            (in_bad_exposure(Item.id), "its exposure is marked as bad"),
        )
        facts = (Item.id, Entry.name, named.is_shared, Consensus.words)
        query = (
            sa.select(*facts, *LOCATION, why_not.label("why_not"))
            .join_from(Consensus, Entry, named.entry)
            .join(Item, Item.id == Consensus.item_id)
            .where(Consensus.project_id == self._project.id)
            .order_by(Consensus.item_id)
        )
        for rows in chunked(self._home.db.rows(query), _READ_AT_ONCE):
            wanted = {row.id: Location._make(row[4:8]) for row in rows if not row.why_not}
            contents = read_contents(self._home, wanted)
            self._count += len(contents)
            for id_, name, is_shared, words, *_, reason in rows:
                if id_ in contents:
                    yield LabelledImage(id_, one_part(name), is_shared, words, contents[id_])
                else:
                    self._left_out.append({"name": name, "reason": reason or "its stored file is damaged"})

    def leave_out(self, image: LabelledImage, reason: str) -> None:
        """Note that a layout has no place for an image that it was given."""
        self._count -= 1
        self._left_out.append({"name": image.name, "reason": reason})

    def manifest(self, **more: Any) -> Member:
        facts = {
            MANIFEST_MARK: 1,
            "project": self._project.name,
            "dataset": self._dataset and self._dataset.name,
            "exported_at": f"{now().isoformat(timespec='seconds')}Z",
            "images": self._count,
            **more,
            "left_out": self._left_out,
        }
        return "manifest.json", orjson.dumps(facts, option=orjson.OPT_INDENT_2)


def export_class_folders(home: Home, project: Project, dataset: Dataset | None = None) -> Iterator[bytes]:
    """A zip with each original file in a folder named after its label, `labels.csv` and a manifest."""
    return zip_stream(_class_folders(LabelledImages(home, project, dataset), project))


def _class_folders(images: LabelledImages, project: Project) -> Iterator[Member]:
    taxonomy, cells, counts = project.taxonomy, answer_cells(project.taxonomy), Counter[str]()

    @cache
    def folder_of(words: Words) -> str:
        name = one_part("+".join(shortest(taxonomy, words)))
        return name if len(name.encode()) <= _MAX_FOLDER_BYTES else "several"

    with tempfile.TemporaryFile() as listed:
        for image in images:
            counts[folder := folder_of(image.words)] += 1
            path = f"{folder}/{image.id}/{image.name}" if image.name_is_shared else f"{folder}/{image.name}"
            listed.write(orjson.dumps([path, *cells(image.words)], option=orjson.OPT_APPEND_NEWLINE))
            yield path, image.content
        listed.seek(0)
        table = write_table(["path", *question_columns(taxonomy)], map(orjson.loads, listed))
        yield "labels.csv", (text.encode() for text in table)
    yield images.manifest(classes=counts)
