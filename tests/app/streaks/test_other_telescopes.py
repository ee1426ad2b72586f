import io

import numpy as np
import sqlalchemy as sa
from tests.app.uploading import ON_SQLITE_ALONE, counts, upload
from tests.frames import HEADER, frame, sky
from tests.support import read_rows

from skysieve.items.models import Item
from skysieve.kinds.registry import kind_of
from skysieve.projects.services import get_project
from skysieve_ml.streaks.simulate.exposures import Streak


@ON_SQLITE_ALONE
def test_implants_and_the_guide_follow_the_telescope_and_one_exposure_fills_every_split(cli, api, home):
    lead = api()
    cli(
        "project",
        "create",
        "fine",
        "--kind",
        "streaks",
        "--pixel-scale",
        0.4,
        "--seeing",
        2,
        "--lead",
        "lead",
    )
    header = {card: HEADER[card] for card in ("DATE-OBS", "EXPTIME")}
    files = {f"{seed}.fits": frame(sky(seed=seed, shape=(200, 200)), header) for seed in range(40)}
    labels = "name,label\n" + "".join(f"{name},bogus\n" for name in files)
    assert counts(upload(lead, files, labels, project="fine")) == (40, 0, 0)
    cli("streaks", "implants", "--dataset", "made", "--count", 10, "--project", "fine")
    with home.db.read() as session:
        kind, ztf = (kind_of(get_project(session, name)) for name in ("fine", "streaks"))
        items = {item.id: item for item in session.scalars(sa.select(Item))}
    made = [item for item in items.values() if "implanted_in" in item.meta]
    sent = [item for item in items.values() if item not in made]
    assert len({item.group for item in sent}) == 1 and len({item.split for item in sent}) == 3
    assert all(item.split == items[item.meta["implanted_in"]].split for item in made)
    assert {kind.decode(home.storage.read(item.location)).shape for item in items.values()} == {(104, 104)}
    assert kind.guide_picture("asteroid", 0) != ztf.guide_picture("asteroid", 0)


def test_a_stack_is_an_item_for_each_image_which_a_table_can_name(api, cli):
    streak, stack = Streak(((30, 40), (70, 60)), 40), io.BytesIO()
    np.save(stack, [sky(*[streak] * (seed % 2), seed=seed, shape=(100, 100)) for seed in range(4)])
    answer = upload(api(), {"a.npy": stack.getvalue()}, "name,label\na.npy[1],keep\n")
    assert (counts(answer), answer.json["labels"]["changed"]) == ((4, 0, 0), 1)
    cli("promote", 1)
    scores = read_rows(cli("export", "scores", "--dataset", "night", "--out", "-").stdout)
    assert [(row["name"], row["plausible"]) for row in scores] == [
        (f"a.npy[{n}]", str(n % 2)) for n in range(4)
    ]


@ON_SQLITE_ALONE
def test_each_awkward_file_shows_its_streak(cli, shared_data):
    paths = [path for path in sorted(shared_data.glob("awkward/*")) if path.suffix not in (".csv", ".dat")]
    rows = read_rows(cli("score", *paths, "--out", "-").stdout)
    # The first image of each of these two files is empty sky.
    assert [row["name"] for row in rows if row["plausible"] == "0"] == [
        "three-cutouts.fits[1]",
        "two-pages.tif[0]",
    ]
    assert len(rows) == len(paths) + 3
