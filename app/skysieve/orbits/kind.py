"""Orbits: sets of elements, known by their object's designation."""

import io
import math
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any

import sqlalchemy as sa

from skysieve.core.errors import Refused, Rejection
from skysieve.items.models import Item
from skysieve.kinds.contract import File, Kind, Picture, Record
from skysieve.kinds.registry import register_kind
from skysieve.orbits import refreshing
from skysieve.orbits.cards import draw_card
from skysieve.orbits.designations import aliases_of, folded, keys_as_typed
from skysieve.orbits.objects.models import SearchTerm
from skysieve.orbits.questions import EXAMPLES, HAZARD
from skysieve.orbits.reading.catalogues import read_catalogue
from skysieve.orbits.reading.columns import Block
from skysieve_ml.contract import Outcome, Progress, Scorer, TrainingRun
from skysieve_ml.orbits import ensemble
from skysieve_ml.orbits.elements import is_simulated_impactor, to_store
from skysieve_ml.orbits.moid import is_pha, moid


class Orbits(Kind):
    name = "orbit"
    order = 2
    default_project = "orbits"
    questions = HAZARD
    has_editions = True
    has_label_sets = True
    shows_score = True
    synthetic_key = "simulated_impactor"
    templates = "orbits"
    filter_example = "moid_au<0.05"
    recipes = ("risk", "paper")
    starter = ensemble.STARTER
    max_file_bytes = 1 << 30

    def read(self, file: File) -> Iterator[Record | Rejection]:
        try:
            for block in read_catalogue(io.BytesIO(file.content)):
                yield from block.rejections(file.path)
                yield from _records(block)
        except Refused as error:
            yield Rejection(file.path, str(error))

    def default_set_label(self, meta: Mapping[str, Any]) -> str:
        """The paper takes every observed object for benign."""
        return "impactor" if meta.get("simulated_impactor") else "benign"

    def completed(self, records: Sequence[Record], earlier: Sequence[bytes]) -> Iterator[Record]:
        return refreshing.completed(records, earlier)

    def name_in(self, path: str) -> str:
        """An orbit's path is its designation, so the slash of C/1995 O1 marks no folder."""
        return path

    def spellings_of(self, name: str) -> Sequence[str]:
        return keys_as_typed(name)

    def keys_called(self, project_id: int, beginning: str) -> sa.Select[str] | None:
        if not (term := folded(beginning)):
            return None
        called = sa.select(Item.key).join(SearchTerm, SearchTerm.object_id == Item.id)
        return called.where(SearchTerm.project_id == project_id, SearchTerm.begins_with(term))

    def guide_picture(self, example: str, number: int) -> Picture | None:
        if example not in EXAMPLES:
            return None
        (block,) = read_catalogue(io.BytesIO(EXAMPLES[example]))
        return self.picture(to_store(block.orbits[0], block.names[0]))

    def picture(self, content: bytes) -> Picture:
        return Picture(draw_card(content, None), "image/svg+xml")

    def picture_with_score(self, content: bytes, ensemble_folder: Path) -> Picture:
        return Picture(draw_card(content, ensemble.Ensemble.read(ensemble_folder)), "image/svg+xml")

    def load(self, folder: Path, /) -> Scorer:
        return ensemble.Ensemble.read(folder)

    def train(self, run: TrainingRun, progress: Progress) -> Outcome:
        # Importing Keras takes seconds, and the web process must never do it.
        from skysieve_ml.orbits.training import train

        return train(run, progress)


def _records(block: Block) -> Iterator[Record]:
    orbits, moid_au = block.orbits, moid(block.orbits)
    facts = moid_au.round(5), is_pha(orbits, moid_au), is_simulated_impactor(orbits), orbits["epoch"]
    for orbit, name, others, distance, pha, simulated, epoch in zip(
        orbits, block.names, block.other_names, *(column.tolist() for column in facts), strict=True
    ):
        keys, content = aliases_of(name, *others), to_store(orbit, name)
        meta = {"designation": name, "moid_au": None if math.isnan(distance) else distance, "pha": pha}
        meta |= {"simulated_impactor": True} if simulated else {}
        yield Record(
            keys[0], keys[0], keys[0], content, content, meta, 0.0 if math.isnan(epoch) else epoch, keys
        )


register_kind(Orbits())
