from playwright.sync_api import expect
from tests.browser.scanner import open_leads_page
from tests.support import STREAKS_API, read_rows, truth_table, write_cutouts


def key_for(words):
    return "k" if "keep" in words else "d" if "short" in words else "l" if "long" in words else "b"


def test_a_lead_walks_the_whole_loop_through_the_pages(open_as, tmp_path, cutouts):
    page = open_as("lead", "lead")
    by_name = {cutout.name: cutout for cutout in cutouts}
    page.get_by_role("link", name="Upload files").click()
    page.get_by_label("Dataset", exact=False).fill("first night")
    page.set_input_files("[name=files]", sorted(write_cutouts(tmp_path / "in", cutouts).iterdir()))
    page.get_by_role("button", name="Upload", exact=True).click()
    expect(page.locator("#summary")).to_have_text("300 new, 0 known, 0 rejected.")

    page.get_by_role("link", name="Campaigns").click()
    page.get_by_label("Size").fill("90")
    page.get_by_label("Seed").fill("1")
    page.get_by_role("button", name="Draw campaign").click()
    page.get_by_role("link", name="Start labelling").click()

    cutout = page.locator("#cutout")
    first = cutout.get_attribute("data-name")
    page.keyboard.press("l")
    page.keyboard.press("u")
    expect(cutout).to_have_attribute("data-name", first)
    page.keyboard.press("s")
    labelled = []
    for number in range(90):
        if number == 89:
            page.get_by_role("button", name="Show the skipped ones").click()
        labelled.append(by_name[cutout.get_attribute("data-name")])
        page.keyboard.press(key_for(labelled[-1].words))
    assert labelled[-1].name == first
    expect(page.get_by_text("This campaign is complete.")).to_be_visible()
    expect(page.locator("#saving")).to_have_text("All saved")
    exported = read_rows(page.request.get(f"{STREAKS_API}/labels.csv").text())
    assert sorted(exported, key=str) == sorted(read_rows(truth_table(labelled)), key=str)

    open_leads_page(page, "Ensembles")
    page.get_by_label("Seed").fill("1")
    page.get_by_role("button", name="Retrain").click()
    expect(page.locator("[data-job]")).to_be_visible()
    expect(page.locator("[data-version='2']")).to_be_visible(timeout=300_000)
    expect(page.locator("[data-version='2'] .badge")).to_have_text("current")
    page.goto("/projects/streaks/datasets/first night")
    expect(page.locator("#standing")).to_contain_text("Scored by version 2.")
