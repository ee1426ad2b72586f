import numpy as np
from playwright.sync_api import expect
from tests.app.uploading import exported, upload, zipped
from tests.frames import frame, sky
from tests.support import STREAKS_API, noise, wait_for


def test_a_lead_rehearses_maps_and_withdraws_a_labelled_set(open_as):
    page = open_as("lead", "lead")
    files = {
        "streak/a.jpg": noise(1),
        "no_streak/b.jpg": noise(2),
        "c.jpg": noise(3),
        "l.csv": "name,rb\nc.jpg,1",
    }
    page.goto("/projects/streaks/datasets")
    page.get_by_label("Dataset").fill("mine")
    page.set_input_files(
        "[name=files]", {"name": "set.zip", "mimeType": "application/zip", "buffer": zipped(files)}
    )
    page.get_by_role("button", name="Dry run").click()
    expect(page.locator("#summary")).to_contain_text("nothing was stored. 3 new")
    for word, meaning in [("rb:1 word", "real"), ("streak folder", "keep"), ("no_streak folder", "bogus")]:
        page.get_by_role("combobox", name=word, exact=True).select_option(meaning)
    page.get_by_role("button", name="Send with this mapping").click()
    expect(page.locator("#summary")).to_contain_text("3 new, 0 known, 0 rejected. Labels: 3 stored")
    labels = page.request.get(f"{STREAKS_API}/labels.csv").text().splitlines()[1:]
    assert labels == ["a.jpg,real,short,keep", "b.jpg,bogus,,ditch", "c.jpg,real,,"]

    page.locator("#imports a").click()
    page.get_by_role("button", name="Withdraw this import").click()
    page.get_by_role("button", name="Withdraw it", exact=True).click()
    expect(page.get_by_role("alert")).to_contain_text("Withdrew 3 labels and 3 items.")


def test_a_mask_is_sent_with_its_image_however_many_files_lie_between(open_as):
    page = open_as("lead", "lead")
    files = {"a1.fits": frame(sky(shape=(60, 60)))} | {f"{n}.txt": b"" for n in range(1000)}
    files["a1_mask.fits"] = frame(np.zeros((60, 60), np.int16))
    page.goto("/projects/streaks/datasets")
    page.get_by_label("Dataset").fill("mine")
    page.set_input_files("[name=files]", [{"name": n, "mimeType": "", "buffer": b} for n, b in files.items()])
    page.get_by_role("button", name="Upload", exact=True).click()
    expect(page.locator("#summary")).to_contain_text("1 new, 0 known, 1000 rejected")


def test_a_lead_makes_a_project_and_its_labels_reach_streaks(open_as, api, cli):
    page = open_as("lead", "lead")
    page.goto("/new-project")
    page.locator("#new-images").get_by_label("Name").fill("zoo")
    page.locator("#new-images").get_by_label("Classes, one to a line").fill("fast mover\nartefact")
    page.locator("#new-images").get_by_label("An image may have several classes").check()
    page.locator("#new-images").get_by_role("button", name="Make a project").click()
    boss = api("boss", "admin")
    wait_for(lambda: upload(boss, {"a.jpg": noise(1)}, project="zoo").status_code == 200)
    cli("campaign", "create", "--dataset", "night", "--size", 1, "--project", "zoo")
    page.goto("/label")
    expect(page.locator("#cutout")).to_have_attribute("data-name", "a.jpg")
    page.keyboard.press("2")
    page.keyboard.press("Enter")
    assert wait_for(lambda: exported(boss, "zoo"), 30) == ["a.jpg,not fast mover,artefact"]

    page.goto("/projects/zoo/members")
    page.get_by_role("combobox", name="artefact").select_option("short+ditch")
    page.get_by_role("button", name="Save the mapping").click()
    expect(page.get_by_role("combobox", name="artefact")).to_have_value("short+ditch")
    assert exported(boss) == ["a.jpg,real,short,ditch"]


def test_the_docs_try_a_request_and_fetch_nothing_from_outside(open_as, server):
    page, urls = open_as("lead", "lead"), []
    page.on("request", lambda request: urls.append(request.url))
    page.goto("/api/docs")
    page.get_by_text("Make a token").click()
    page.get_by_role("button", name="Try it out").click()
    page.get_by_role("button", name="Execute").click()
    expect(page.locator(".live-responses-table")).to_contain_text("sky_")
    assert all(url.startswith((server.url, "data:")) for url in urls)
