import io
import tarfile
import unicodedata
import zipfile

import pytest
from tests.app.uploading import ON_SQLITE_ALONE, counts, exported, row_counts, stored, upload, vote, zipped
from tests.support import STREAKS_API, logged_in, multipart, noise, tarred, write_files

from skysieve.items import archives
from skysieve.web import uploads

KEEP, BOGUS = "real,short,keep", "bogus,,ditch"


@pytest.fixture
def lead(api):
    return api()


@pytest.mark.parametrize("slash", ["/", "\\"])
@ON_SQLITE_ALONE
def test_the_innermost_folders_give_the_label(lead, slash):
    paths = ["set/Keep/a.jpg", "set/real/long/b.jpg", "set/bogus/old/c.jpg", "__MACOSX/set/bogus/._a.jpg"]
    archive = zipped({path.replace("/", slash): noise(seed) for seed, path in enumerate(paths)})
    assert upload(lead, {"set.zip": archive}).json["other_folders"] == {"old": 1}
    assert exported(lead) == [f"a.jpg,{KEEP}", "b.jpg,real,long,ditch"]


@ON_SQLITE_ALONE
def test_other_folders_give_labels_only_through_a_mapping(lead):
    files = {"streak/a.jpg": noise(1), "no_streak/b.jpg": noise(2), "keep/c.jpg": noise(3)}
    assert upload(lead, files, folder_labels="false").json["labels"] is None
    assert upload(lead, files, folder_labels="true").json["other_folders"] == {"streak": 1, "no_streak": 1}
    assert exported(lead) == [f"c.jpg,{KEEP}"]
    upload(lead, files, mapping={"streak": "real", "no_streak": "bogus"})
    assert exported(lead) == ["a.jpg,real,,", f"b.jpg,{BOGUS}", f"c.jpg,{KEEP}"]


@ON_SQLITE_ALONE
def test_a_folder_that_only_happens_to_be_named_like_a_class_gives_no_label(lead):
    files = {"night/keep/a.jpg": noise(1), "night/rest/b.jpg": noise(2), "exposures/long/c.jpg": noise(3)}
    assert upload(lead, files).json["unsure_folders"] == {"keep": 1, "long": 1}
    assert not exported(lead)
    assert not upload(lead, {"night/keep/a.jpg": noise(1)}, folders="night/bogus").json["unsure_folders"]
    assert exported(lead) == [f"a.jpg,{KEEP}"]


@ON_SQLITE_ALONE
def test_a_misspelt_or_misplaced_field_is_refused_and_nothing_is_stored(lead, home):
    def table():
        return io.BytesIO(b"name,label\na.jpg,keep\n"), "labels.csv"

    for query, fields, cause in [
        ("", {"dry-run": "true"}, "'dry-run' is not expected"),
        ("?dry_run=true", {}, "'dry_run' is not expected"),
        ("", {"label": table()}, "'label' is not expected"),
        ("", {"labels": [table(), table()]}, "Send one table"),
    ]:
        body = multipart({"a.jpg": noise(1)}) | fields
        assert cause in lead.post(f"{STREAKS_API}/datasets/d/items{query}", data=body).json["message"]
    assert not stored(home)


@ON_SQLITE_ALONE
def test_a_table_inside_an_archive_is_about_its_own_folder_and_corrects_the_folders(lead):
    files = {
        "one/labels.csv": b"name,label\na.jpg,bogus\n",
        "one/keep/a.jpg": noise(1),
        "two/a.jpg": noise(2),
        "two/labels.jsonl": b'{"name": "a.jpg", "label": "keep"}',
        "one/long/c.jpg": noise(3),
        "two/notes.csv": b"just,notes",
    }
    response = upload(lead, {"set.tgz": tarred(files, "w:gz")})
    assert counts(response) == (3, 0, 1)
    assert "no header" in response.json["rejections"][0]["reason"]
    assert exported(lead) == [f"one/keep/a.jpg,{BOGUS}", f"two/a.jpg,{KEEP}", "c.jpg,real,long,ditch"]


def test_one_image_in_two_classes_is_reported_even_across_the_requests_of_an_import(lead):
    together = upload(lead, {"keep/a.jpg": noise(1), "bogus/b.jpg": noise(1)})
    assert (together.json["labels"]["rejected"], exported(lead)) == (2, [])
    upload(lead, {"keep/c.jpg": noise(2)}, key="one", folders="bogus")
    apart = upload(lead, {"bogus/d.jpg": noise(2)}, key="one", folders="keep")
    assert "disagree" in apart.json["labels"]["rejections"][0]["reason"]


def test_the_label_of_a_conflicting_file_never_lands_on_the_stored_one(lead):
    upload(lead, {"a.jpg": noise(1)})
    upload(lead, {"a.jpg": noise(2)}, key="second")
    answer = upload(lead, {}, "name,label\na.jpg,keep\n", key="second").json
    assert answer["labels"]["rejections"][0]["reason"] == "line 2: its file was rejected"
    assert not exported(lead)


def test_accents_survive_a_zip_made_on_a_mac(lead):
    name = unicodedata.normalize("NFD", "é.jpg")
    archive = zipped({"xxx.jpg": noise(1)}).replace(b"xxx.jpg", name.encode())  # UTF-8, but not flagged so
    upload(lead, {"mac.zip": archive}, "name,label\né.jpg,keep\n")
    assert exported(lead) == [f"{name},{KEEP}"]


@ON_SQLITE_ALONE
def test_one_cause_in_many_rows_is_one_message(lead):
    files = {f"{number}.jpg": noise(number) for number in range(30)}
    table = "name,label\n" + "".join(f"{name},streak\n" for name in files)
    (absent,) = upload(lead, {"other.jpg": noise(99)}, table).json["labels"]["rejections"]
    assert "None of the table's 30 rows" in absent["reason"]
    labels = upload(lead, files, table).json["labels"]
    assert (labels["rejected"], len(labels["rejections"]), labels["unknown_words"]) == (30, 1, {"streak": 30})
    rounded = upload(lead, {}, "name,label\n5.58190E+18,keep\n").json["labels"]
    assert "spreadsheet has rounded" in rounded["rejections"][0]["reason"]


def test_rows_that_a_mapping_brings_in_stop_counting_as_rejected(lead):
    for mapping, rejected in [({}, 1), ({}, 1), ({"streak": "real"}, 0)]:
        upload(lead, {"a.jpg": noise(1)}, "name,label\na.jpg,streak\n", key="one", mapping=mapping)
        assert lead.get(f"{STREAKS_API}/imports/1").json["rejected"] == rejected


def test_a_dry_run_gives_the_real_runs_report_and_stores_nothing(lead, home):
    upload(lead, {"old.jpg": noise(1), "same.jpg": noise(2)}, "name,label\nsame.jpg,keep\n")
    files = {
        "old.jpg": noise(9),
        "long/a.jpg": noise(3),
        "copy.jpg": noise(1),
        "b.jpg": noise(4),
        "x.png": b"x",
    }
    table = "name,label\nsame.jpg,keep\ncopy.jpg,bogus\nb.jpg,what\nnone.jpg,keep\n"
    before = row_counts(home), list(home.path.glob("packs/*/*"))
    rehearsed = upload(lead, files, table, dry_run="true", folder_labels="true").json
    assert counts(upload(lead, files, table, dataset="fresh", dry_run="true")) == (3, 1, 1)
    assert (row_counts(home), list(home.path.glob("packs/*/*"))) == before
    assert rehearsed == upload(lead, files, table, folder_labels="true").json | {"import_id": None}
    assert (rehearsed["labels"]["changed"], rehearsed["labels"]["unchanged"]) == (2, 1)


def test_withdrawing_an_import_puts_back_what_was_there_and_keeps_others_work(lead, api, home, app):
    upload(lead, {"old.jpg": noise(1)}, "name,label\nold.jpg,keep\n")
    upload(
        lead, {"bogus/a.jpg": noise(2), "bogus/b.jpg": noise(3), "bad.jpg": b"x"}, key="wrong", folders="keep"
    )
    import_id = upload(lead, {}, "name,label\nold.jpg,bogus\n", key="wrong").json["import_id"]
    vote(api("scanner", "scanner"), 3, "long")
    listed = lead.get(f"{STREAKS_API}/imports").json["results"][1]
    assert (listed["id"], listed["added"], listed["labelled"], listed["rejected"]) == (import_id, 2, 3, 1)

    withdraw = f"{STREAKS_API}/imports/{import_id}/withdraw"
    assert lead.post(withdraw).json == {"labels": 3, "removed": 1, "kept": 1}
    assert lead.post(withdraw).json == {"labels": 0, "removed": 0, "kept": 1}
    assert exported(lead) == [f"old.jpg,{KEEP}", "b.jpg,real,long,ditch"]
    assert list(stored(home)) == ["old.jpg", "bogus/b.jpg"]
    assert lead.get(f"{STREAKS_API}/datasets/night").json["size"] == 2
    assert "was withdrawn" in logged_in(app, "lead").get(f"/projects/streaks/imports/{import_id}").text


@ON_SQLITE_ALONE
class TestOnSqliteAlone:
    def test_the_commands_map_rehearse_and_withdraw(self, cli, home, tmp_path):
        folder = write_files(tmp_path / "in", {"1/a.jpg": noise(1), "0/b.jpg": noise(2)})
        assert "use --map: 0, 1" in cli("import", folder, "--dataset", "d", "--dry-run").output
        assert not stored(home)
        cli("import", folder, "--dataset", "d", "--map", "1=keep", "--map", "0=bogus")
        assert "2 added, 2 labelled" in cli("imports", "list").output
        assert "Withdrew 2 labels and 2 items." in cli("imports", "withdraw", 1).output

    def test_an_archive_that_unpacks_too_far_is_refused_before_it_is_unpacked(self, lead, home):
        zeros = {f"{number}.jpg": bytes(50 << 20) for number in range(3)}
        huge = tarfile.TarInfo("huge.jpg")
        huge.size = 1 << 40
        response = upload(lead, {"a.zip": zipped(zeros, zipfile.ZIP_DEFLATED), "b.tar": huge.tobuf()})
        assert [each["reason"] for each in response.json["rejections"]] == 2 * [
            "unpacks to more than the limit of 100 times its size"
        ]

    @pytest.mark.parametrize(("place", "byte", "cause"), [(8, 1, "password"), (10, 9, "Deflate64")])
    def test_a_zip_that_cannot_be_unpacked_gets_one_message(self, lead, place, byte, cause):
        archive = bytearray(zipped({"a.jpg": noise(1), "b.jpg": noise(2)}))
        archive[archive.rindex(b"PK\1\2") + place] = byte
        (rejection,) = upload(lead, {"a.zip": bytes(archive)}).json["rejections"]
        assert cause in rejection["reason"]

    def test_a_tar_header_of_any_size_is_not_read(self, lead):
        header = tarfile.TarInfo("header")
        header.type, header.size = tarfile.XHDTYPE, 1 << 32
        assert (
            "header over the limit" in upload(lead, {"a.tar": header.tobuf()}).json["rejections"][0]["reason"]
        )

    @pytest.mark.parametrize(("name", "pack"), [("a.zip", zipped), ("a.tar", tarred)])
    def test_an_archive_has_a_limit_on_its_entries(self, lead, monkeypatch, name, pack):
        monkeypatch.setattr(archives, "MAX_ARCHIVE_ENTRIES", 2)
        response = upload(lead, {name: pack({f"{number}.jpg": noise(number) for number in range(3)})})
        assert "limit of 2 entries" in response.json["rejections"][0]["reason"]

    def test_a_request_over_a_limit_is_refused_on_its_header(self, lead):
        for path, media_type, size in [
            ("datasets/d/items", "multipart/form-data; boundary=b", uploads.MAX_UPLOAD_BYTES),
            ("ensembles", "application/json", uploads.MAX_BODY_BYTES),
        ]:
            body = {"CONTENT_LENGTH": str(size + 1), "wsgi.input": io.BytesIO()}
            response = lead.post(f"{STREAKS_API}/{path}", content_type=media_type, environ_overrides=body)
            assert (response.status_code, "over a limit" in response.json["message"]) == (413, True)

    def test_a_body_is_read_as_any_client_spells_it_or_refused_whole(self, lead, home, monkeypatch):
        def post(*filenames, end=b"--b--"):
            head = '--b\r\nContent-Disposition: form-data; name="files"; {}\r\n\r\n'
            body = b"".join(head.format(name).encode() + noise(1) + b"\r\n" for name in filenames) + end
            media_type = "multipart/form-data; boundary=b"
            return lead.post(f"{STREAKS_API}/datasets/d/items", data=body, content_type=media_type)

        assert "Unexpected end" in post('filename="cut.jpg"', end=b"").json["message"]
        post('filename="é %22a%22.jpg"', r'filename="dir\b.jpg"', "filename*=UTF-8''%2522.jpg")
        monkeypatch.setattr(uploads, "MAX_FILES_PER_REQUEST", 1)
        assert post(*['filename="many.jpg"'] * 30).status_code == 413
        assert list(stored(home)) == ['é "a".jpg', "dir\\b.jpg", "%22.jpg"]

    def test_a_catalogue_and_its_labels_share_an_archive_and_a_frozen_set_outlasts_it(self, lead):
        files = {
            "labels.csv": "\ufeffMine\r\n\r\nDesignation;Hazard\r\n2020 AA;Impactor\r\n2020 AB;benign\r\n",
            "orbits.csv": "name,a,e,i,om,w,ma,epoch,h\n"
            "2020 AA,1.1,0.2,3,10,20,30,2460000.5,22\n2020 AB,2.5,0.1,5,10,20,30,2460000.5,17\n",
        }
        assert counts(upload(lead, {"a.zip": zipped(files)}, project="orbits")) == (2, 0, 0)
        assert exported(lead, "orbits") == ["2020 AA,impactor", "2020 AB,benign"]
        lead.post("/api/v1/projects/orbits/sets/night/freeze")
        withdrawn = lead.post("/api/v1/projects/orbits/imports/1/withdraw").json
        assert withdrawn == {"labels": 2, "removed": 0, "kept": 2}
