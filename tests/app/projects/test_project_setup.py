from tests.app.uploading import ON_SQLITE_ALONE
from tests.support import logged_in, noise, read_rows, write_files

PROJECTS = "/api/v1/projects"


def test_each_telescope_has_its_own_settings_and_ensemble(cli, api):
    lead = api()
    for name, scale in (("small", "1.9"), ("large", "0.26")):
        cli("project", "create", name, "--kind", "streaks", "--pixel-scale", scale, "--lead", "lead")
    cli("project", "set", "small", "--station", "k95", "--seeing", "4")
    cli("project", "set", "small", "--seeing", "")
    assert lead.get(f"{PROJECTS}/small").json["settings"] == {"pixel_scale": 1.9, "station": "K95"}
    assert lead.get(f"{PROJECTS}/large").json["settings"] == {"pixel_scale": 0.26}
    assert [each["version"] for each in lead.get(f"{PROJECTS}/large/ensembles").json["results"]] == [1]


def test_a_new_seeing_scores_the_images_again_and_a_new_station_does_not(cli, api, tmp_path):
    lead = api()
    cli("import", write_files(tmp_path / "in", {"a.jpg": noise(0, 144)}), "--dataset", "night")
    cli("project", "set", "streaks", "--station", "I41")
    cli("project", "set", "streaks", "--seeing", "3", "--pixel-scale", "1")
    assert [each["version"] for each in lead.get(f"{PROJECTS}/streaks/ensembles").json["results"]] == [1, 2]
    (row,) = read_rows(cli("export", "scores", "--dataset", "night", "--out", "-").stdout)
    assert row["version"] == "2"


@ON_SQLITE_ALONE
def test_a_project_that_is_refused_is_not_made(cli):
    for arguments, cause in [
        ((), "needs a kind"),
        (("--kind", "comets"), "streaks or images"),
        (("--kind", "streaks", "--classes", "a,b"), "are fixed"),
        (("--kind", "streaks", "--seeing", "nan"), "seeing"),
        (("--kind", "streaks", "--pixel-scale", "0"), "pixel_scale"),
        (("--classes", "a,b", "--station", "I41"), "no setting called station"),
        (("--classes", "a,b", "--lead", "nobody"), "nobody"),
    ]:
        assert cause in cli("project", "create", "new", *arguments, status=1).output
    assert "classes a, b" in cli("project", "create", "new", "--classes", "a, b", "--multiple").output


@ON_SQLITE_ALONE
def test_the_page_and_the_endpoint_make_and_change_a_telescope(api, app):
    lead = api()
    browser = logged_in(app, "lead")
    assert "Pixel scale" in browser.get("/new-project").text
    browser.post("/new-project", data={"kind": "streaks", "name": "mine", "seeing": "2.5", "station": ""})
    assert 'value="2.5"' in browser.get("/projects/mine/members").text
    browser.post("/projects/mine/settings", data={"seeing": "", "pixel_scale": "0.5"})
    changed = lead.patch(f"{PROJECTS}/mine", json={"settings": {"station": "G96"}})
    assert changed.json["settings"] == {"pixel_scale": 0.5, "station": "G96"}
    made = lead.post(PROJECTS, json={"name": "other", "kind": "streaks", "settings": {"seeing": 1}})
    assert (made.status_code, made.json["settings"]) == (201, {"seeing": 1})
