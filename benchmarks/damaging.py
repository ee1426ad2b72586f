"""For the fault run: spoiling packs under a running installation, and mending them as its owner would."""

import random
from pathlib import Path

import sqlalchemy as sa
from benchmarks.survey import Survey

from skysieve.core.storage import pack_path
from skysieve.items.models import Dataset, Entry, Item
from skysieve.upkeep.backups.making import back_up
from skysieve.upkeep.backups.reading import open_backup
from skysieve.upkeep.backups.repairing import repair
from skysieve.upkeep.verifying import find_damage


class Damager:
    def __init__(self, survey: Survey, backups: Path) -> None:
        self._survey, self._backups = survey, f"{backups}/"
        self.damaged = self.unnoticed = self.backups_spoiled = 0

    def strike(self) -> None:
        """Lose, cut or overwrite part of an upload's pack. A backup runs, and then the pack is mended."""
        survey, home = self._survey, self._survey.home
        uploaded = sa.select(Item.pack).join(Entry).join(Dataset).where(Dataset.name == "uploads")
        survey.wait(lambda: survey.count(uploaded.exists()))
        with home.db.read() as session:
            pack = random.choice(session.scalars(uploaded).all())
            names = session.scalars(sa.select(Entry.name).join(Item).where(Item.pack == pack)).all()
        back_up(home, self._backups, _quietly)
        _spoil(home.path / pack_path(pack))
        self.damaged += 1

        back_up(home, self._backups, _quietly)
        with open_backup(self._backups) as backup:
            found = find_damage(home, _quietly)
            self.unnoticed += not found.contents
            block = backup.read(pack_path(pack))
            self.backups_spoiled += any(each.cut_from(block) is None for each in found.contents)
            if self.damaged % 2:
                repair(home, backup, found)
            else:
                survey.wait(lambda: survey.answers() and all(name in survey.sent for name in names))
                files = [("files", (name, survey.sent[name])) for name in names]
                survey.post("/datasets/uploads/items", files=files)


def _spoil(path: Path) -> None:
    whole, harm = path.read_bytes(), random.choice(["lose", "cut", "overwrite"])
    if harm == "lose":
        path.unlink()
    else:  # both within the first item
        path.write_bytes(whole[:1000] + (b"" if harm == "cut" else b"rot" + whole[1003:]))


def _quietly(_share: float, _message: str) -> None:
    pass
