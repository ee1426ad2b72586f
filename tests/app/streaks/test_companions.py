import numpy as np
import pytest
import sqlalchemy as sa
from tests.app.uploading import ON_SQLITE_ALONE, counts, upload
from tests.frames import ASTEROID, frame, sky
from tests.support import noise, read_rows, tarred, write_files

from skysieve.items.models import Entry
from skysieve_ml.imaging import companions
from skysieve_ml.streaks.simulate.exposures import Streak

HIDDEN = Streak(((300, 100), (330, 120)), 40)


def flags(shape=(512, 512)):
    mask = np.zeros(shape, np.int16)
    mask[80:140, 280:350] = 4
    return mask


@pytest.mark.parametrize(
    ("paths", "joined"),
    [
        ("a1.fits a10.fits a10.mask.fits a1_MASK.fits.fz", {0: [3], 1: [2]}),
        ("n/diff.fits n/mask.fits n/ref.fits n/sci.fits m/mask.fits", {0: [1, 2, 3]}),
        ("a.fits a_diff.fits a_diff_wht.fits a_ref.fits", {1: [0, 2, 3]}),
        ("mask_7.fits sci_7.fits", {1: [0]}),
        ("a_sci.fits a_ref.fits her.fits dq_her.fits bitmask.fits bit.fits b.png b_mask.png", {}),
        ("a.fits a.fit a_mask.fits", {}),
    ],
)
def test_companions_are_told_by_one_word_of_their_names(paths, joined):
    assert {owner: sorted(each) for owner, each in companions.among(paths.split()).items()} == joined


@ON_SQLITE_ALONE
def test_a_mask_or_weights_beside_a_frame_are_applied_and_are_never_searched(cli, tmp_path):
    both, weights = frame(sky(ASTEROID, HIDDEN)), sky(seed=1) * (flags() == 0)
    files = {"a.fits": both, "a_mask.fits": frame(flags()), "b.fits": both, "b.weight.fits": frame(weights)}
    folder = write_files(tmp_path / "in", files)
    for paths in ([folder], sorted(folder.iterdir())):
        result = cli("find", *paths, "--out", "-")
        assert [row["frame"] for row in read_rows(result.stdout)] == ["a.fits", "b.fits"]
        assert "a_mask.fits and 1 more: It belongs to the image of the same name" in result.stderr


@ON_SQLITE_ALONE
def test_a_mask_that_fits_no_image_is_refused_and_a_sky_that_is_named_like_one_is_read(api):
    files = {"a.fits": frame(sky(ASTEROID)), "a_mask.fits": frame(flags((400, 400)))}
    files |= {"b.fits": frame(sky(ASTEROID, seed=1)), "b_mask.fits": frame(sky(ASTEROID, seed=2))}
    answer = upload(api(), files | {"c_weight.fits": frame(sky(shape=(60, 60)))})
    assert counts(answer) == (3, 0, 2)
    assert all("was not applied" in each["reason"] for each in answer.json["rejections"])
    assert "It is named like a mask" in answer.text


@ON_SQLITE_ALONE
def test_a_triplet_in_three_files_is_one_item_that_is_judged_by_its_difference(cli, api, tmp_path):
    streak, small = Streak(((30, 40), (70, 60)), 40), {"shape": (100, 100)}
    files = {f"a_{role}.fits": frame(sky(seed=seed, **small)) for seed, role in enumerate(["sci", "ref"])}
    files["a_diff.fits"] = frame(sky(streak, **small))
    (row,) = read_rows(cli("score", write_files(tmp_path / "in", files), "--out", "-").stdout)
    assert (row["name"], row["plausible"]) == ("a_diff.fits", "1")
    answer = upload(api(), files)
    assert counts(answer) == (1, 0, 0) and "a science, a reference and a difference" in answer.text


def masked_frame_and_triplet():
    files = {"n/a.fits": frame(sky(ASTEROID, HIDDEN))}
    for seed, role in enumerate(["sci", "ref", "diff"]):
        files[f"n/b_{role}.fits"] = frame(sky(Streak(((30, 40), (70, 60)), 40), seed=seed, shape=(100, 100)))
    return files | {"n/a_mask.fits": frame(flags())}


JOINED = ["n/a.fits_x116_y391.fits", "n/b_diff.fits"]


def paths_in(home):
    with home.db.read() as session:
        return sorted(session.scalars(sa.select(Entry.path)))


@ON_SQLITE_ALONE
@pytest.mark.parametrize(("name", "mode"), [("n.tar", "w"), ("n.tar.gz", "w:gz"), ("n.tar.bz2", "w:bz2")])
def test_files_that_lie_far_apart_in_a_tar_file_are_joined(name, mode, api, home):
    files = {"first.jpg": noise(1), **masked_frame_and_triplet(), "last.jpg": noise(2)}
    assert counts(upload(api(), {name: tarred(files, mode)})) == (4, 0, 0)
    assert paths_in(home) == ["first.jpg", "last.jpg", *JOINED]


@ON_SQLITE_ALONE
def test_a_frame_is_not_searched_without_the_mask_at_which_its_tar_file_is_cut_short(api, home):
    answer = upload(api(), {"n.tar": tarred(masked_frame_and_triplet())[:-100_000]})
    assert paths_in(home) == JOINED[1:] and "cut short" in answer.json["rejections"][0]["reason"]


@ON_SQLITE_ALONE
@pytest.mark.parametrize("order", ["together", "frames first", "mask first"])
def test_the_watcher_joins_files_in_whatever_order_they_come(order, cli, home, tmp_path):
    files = list(masked_frame_and_triplet().items())
    turns = {
        "together": [files],
        "frames first": [files[:3], files[3:]],
        "mask first": [files[3:], files[:3]],
    }
    for turn in turns[order]:
        is_lone_mask = order == "mask first" and turn == files[3:]
        cli("watch", write_files(tmp_path / "in", dict(turn)), "--once", status=int(is_lone_mask))
    assert paths_in(home) == JOINED


@ON_SQLITE_ALONE
def test_a_mask_that_was_half_written_when_the_watcher_stopped_is_applied_later(cli, home, tmp_path):
    files = masked_frame_and_triplet()
    half = {"n/a_mask.fits": files["n/a_mask.fits"][:4000]}
    cli("watch", write_files(tmp_path / "in", files | half), "--once", status=1)
    cli("watch", write_files(tmp_path / "in", {name: files[name] for name in half}), "--once")
    assert paths_in(home) == JOINED


@ON_SQLITE_ALONE
@pytest.mark.parametrize("name", ["a_mask.fits", "a_diff.fits", "a_ref.fits"])
def test_a_joined_item_stays_while_one_of_its_watched_files_is_being_written(name, cli, home, tmp_path):
    roles = enumerate(["sci", "ref", "diff"])
    files = {f"a_{role}.fits": frame(sky(seed=seed, shape=(100, 100))) for seed, role in roles}
    files["a_mask.fits"] = frame(np.eye(100, dtype=np.int16))

    def items_after(written, status=0):
        cli("watch", write_files(tmp_path / "in", written), "--once", status=status)
        with home.db.read() as session:
            return set(session.execute(sa.select(Entry.path, Entry.item_id)))

    joined = items_after(files)
    assert len(joined) == 1 and joined <= items_after({name: files[name][:4000]}, status=1)
    assert items_after({name: files[name]}) == joined


@ON_SQLITE_ALONE
def test_a_watched_folder_that_is_named_like_a_mask_is_not_one(cli, home, tmp_path):
    files = {"a.fits": frame(sky(shape=(100, 100))), "a_mask.fits/b.jpg": noise(1)}
    cli("watch", write_files(tmp_path / "in", files), "--once")
    assert paths_in(home) == list(files)


def test_a_row_that_names_a_frame_or_a_stack_is_told_what_to_name(api):
    files = {
        "a.fits": frame(sky(ASTEROID)),
        "b.fits": frame(np.array([sky(seed=n, shape=(60, 60)) for n in (1, 2)])),
    }
    answer = upload(api(), files, "name,label\na.fits,keep\nb.fits,keep\nc.fits,keep\n")
    of_frame, of_stack, of_nothing = (each["reason"] for each in answer.json["labels"]["rejections"])
    assert "it names a frame" in of_frame and "such as a.fits_x116_y391.fits" in of_frame
    assert "several images" in of_stack and "such as b.fits[" in of_stack
    assert of_nothing.endswith("no item has this name")
