import os
import signal
import subprocess
import sys
import threading
import time
from itertools import chain, product

import numpy as np
import pytest
import sqlalchemy as sa
from click.testing import CliRunner
from tests import frames
from tests.app.uploading import stored, zipped
from tests.scanning import upload
from tests.support import STREAKS_API, noise, read_rows, write_files

from skysieve.items.models import Dataset, Entry
from skysieve_client import Client, SkySieveError
from skysieve_client.batches import Body, Part, find_parts, in_batches
from skysieve_client.command import main


@pytest.fixture
def token(add_user, monkeypatch, tmp_path):
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path / "cache"))
    return add_user("lead", "lead")


def many(count):
    image = noise(0)
    return {
        f"{['keep', 'bogus'][number % 2]}/{number}.jpg": image + str(number).encode()
        for number in range(count)
    }


def test_a_mask_and_a_triplet_are_not_parted_from_their_image(server, token, tmp_path):
    names = [
        "a1.fits",
        "a1_mask.fits",
        *(f"{role}_{n}.fits" for role in ("diff", "ref", "sci") for n in (2, 3)),
    ]
    files = {name: frames.frame(frames.sky(seed=seed, shape=(60, 60))) for seed, name in enumerate(names)}
    files["a1_mask.fits"] = frames.frame(np.zeros((60, 60), np.int16))
    with Client(server.url, token) as client:
        report = client.upload("night", write_files(tmp_path / "in", files), batch_size=1)
    assert (report.new, report.rejected) == (3, 0)


def test_names_that_differ_only_in_their_letters_still_go_in_batches():
    parts = [
        Part("files", f"ZTF18{''.join(word)}.fits", "", 1, 0) for word in product("abcdefghij", repeat=4)
    ]
    batches = list(in_batches(parts, 5000))
    assert max(map(len, batches)) <= 5000 and [*chain(*batches)] == parts


def test_the_command_uploads_a_labelled_set_and_fails_if_anything_is_rejected(server, token, home, tmp_path):
    images = {'streak/é "1".jpg': noise(1), "z/b.jpg": noise(2)}
    folder = write_files(tmp_path / "in", images | {"a.csv": "name,label\nb.jpg,bogus\n"})

    def run(*more, token=token):
        arguments = [
            str(folder),
            "--dataset",
            "my night?",
            "--map",
            "streak=real",
            "--batch-size",
            "1",
            *more,
        ]
        return CliRunner().invoke(main, arguments, env={"SKYSIEVE_URL": server.url, "SKYSIEVE_TOKEN": token})

    assert "2 new, 0 known, 0 rejected. Labels: 2 stored, 0 unchanged" in run("--dry-run").output
    assert not stored(home)
    assert run().exit_code == 0
    assert stored(home) == images
    write_files(folder, {"bad.jpg": b"text"})
    failed = run()
    assert (failed.exit_code, "bad.jpg: not a JPEG" in failed.stderr) == (1, True)
    assert "valid token" in run(token="wrong").stderr
    with Client(server.url, token) as sky:
        sky.download("labels.csv", to=tmp_path / "out.csv")
        assert [row["rb"] for row in read_rows((tmp_path / "out.csv").read_text())] == ["real", "bogus"]
        assert len(list(sky.each("imports", limit=1))) == 2


def test_each_ends_with_what_the_feed_has_so_far(server, api, cutouts):
    lead = api()
    upload(lead, "night", {cutout.name: cutout.jpeg for cutout in cutouts[:40]})
    found = lead.get(f"{STREAKS_API}/feed").json
    assert len(found["results"]) > 2
    with Client(server.url, lead.environ_base["HTTP_AUTHORIZATION"].removeprefix("Bearer ")) as sky:
        assert list(sky.each("feed", limit=2)) == found["results"]
        assert list(sky.each("feed", cursor=found["next_cursor"])) == []


def test_the_scores_of_orbits_keep_their_names_and_labels_as_text(server, token, tmp_path):
    (tmp_path / "orbits.csv").write_text("designation,a,e,i,om,w\n433,1.458,0.223,10.83,304.3,178.9\n")
    with Client(server.url, token, "orbits") as sky:
        sky.upload("mine", tmp_path / "orbits.csv")
        sky.label({"433": "benign"})
        (row,) = sky.scores("mine")
    assert (row["full_name"], row["label"], row["a"], row["h"]) == ("433", "benign", 1.458, None)


def test_the_command_says_what_was_assumed_and_which_rows_differ(server, token, api, tmp_path):
    folder = write_files(tmp_path / "in", {"a.csv": "name,label\na.npy,bogus\n"})
    np.save(folder / "a.npy", np.random.default_rng(0).normal(size=(80, 80)))
    arguments, ann = [str(folder), "--dataset", "night", "--url", server.url, "--token", token], api("ann")
    assert "a.npy: " in CliRunner().invoke(main, arguments).stderr
    ann.post(f"{STREAKS_API}/submissions", json={"key": "k", "answers": [{"item_id": 1, "words": ["keep"]}]})
    assert "an answer says keep, and the item is tied" in CliRunner().invoke(main, arguments).stdout


def test_an_interrupted_upload_resumes_unless_it_was_withdrawn(server, token, tmp_path):
    folder = write_files(tmp_path / "in", many(40))

    def interrupt(sent, total):
        if sent >= total / 2:
            raise KeyboardInterrupt

    with Client(server.url, token) as sky:
        for dataset, withdrawn, expected in [("a", False, (40, 0)), ("b", True, (0, 40))]:
            with pytest.raises(KeyboardInterrupt):
                sky.upload(dataset, folder, batch_size=10, progress=interrupt)
            if withdrawn:
                sky.call("POST", "imports", [*sky.each("imports")][-1]["id"], "withdraw")
            report = sky.upload(dataset, folder, batch_size=10)
            assert (report.new, report.known) == expected  # a batch that was sent twice would be known
            assert sky.call("GET", "imports", report.import_id)["added"] == 40
            assert report.labels["changed"] + report.labels["unchanged"] == 40  # each batch has one class


def test_an_upload_survives_the_server_being_killed_half_way(server, token, home, tmp_path):
    files = many(6000)
    archive = write_files(tmp_path, {"night.zip": zipped(files)}) / "night.zip"

    def kill_once_begun():
        with home.db.write() as session:  # the upload cannot go on while this has the writer's turn
            if session.scalar(sa.select(sa.func.count(Entry.id))):
                children = subprocess.check_output(["pgrep", "-P", str(server.process.pid)]).split()
                for pid in (server.process.pid, *map(int, children)):
                    os.kill(pid, signal.SIGKILL)
                server.process.wait()
                at_the_kill.append(session.scalar(sa.text("SELECT count(*) FROM consensus")))

    def kill_and_restart():
        deadline = time.monotonic() + 180
        while not at_the_kill and time.monotonic() < deadline:
            kill_once_begun()
        server.start()

    at_the_kill, killer = [], threading.Thread(target=kill_and_restart)
    killer.start()
    with Client(server.url, token) as sky:
        report = sky.upload("killed", archive)
        killer.join()
        assert at_the_kill[0] < len(files) and report.known > 0
        assert stored(home) == files
        labels = [(item["path"], "keep" in item["label"]) for item in sky.each("datasets", "killed", "items")]
        assert labels == [(path, path.startswith("keep")) for path in files]
    with home.db.read() as session:
        assert session.scalars(sa.select(Dataset.size)).all() == [len(files)]
        assert session.scalar(sa.text("SELECT count(*) FROM labels")) == len(files)


@pytest.mark.parametrize("content", [b"", b"ab", b"abcd"])
def test_a_file_that_changes_size_is_never_sent_under_the_old_one(tmp_path, content):
    parts, _ = find_parts([write_files(tmp_path, {"a.jpg": b"abc"})], None)
    write_files(tmp_path, {"a.jpg": content})
    with pytest.raises(SkySieveError, match="changed during the upload"):
        list(Body({}, parts))


def test_a_server_that_stays_away_is_one_clear_error(server, token):
    server.stop()
    with pytest.raises(SkySieveError, match="cannot be reached"):
        Client(server.url, token, retries=1).call("GET")


def test_the_client_needs_nothing_of_the_server():
    code = "import sys, skysieve_client.command; print({'skysieve', 'numpy', 'flask'} & set(sys.modules))"
    assert subprocess.check_output([sys.executable, "-c", code], text=True).strip() == "set()"
