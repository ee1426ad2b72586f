from collections import Counter

from playwright.sync_api import expect
from tests.browser.scanner import open_leads_page
from tests.galaxies import ZOO, galaxies
from tests.support import read_rows, wait_for, write_files

from skysieve_ml.pictures.simulate import CLASSES


def test_a_lead_walks_the_loop_in_a_new_project(open_as, tmp_path):
    files, truth = galaxies(120)
    page = open_as("lead", "lead")
    page.goto("/new-project")
    form = page.locator("#new-images")
    form.get_by_label("Name").fill("zoo")
    form.get_by_label("Classes, one to a line").fill("\n".join(CLASSES))
    form.get_by_role("button").click()
    open_leads_page(page, "Datasets")
    page.get_by_label("Dataset", exact=False).fill("sky")
    page.set_input_files("[name=files]", sorted(write_files(tmp_path / "in", files).iterdir()))
    page.get_by_role("button", name="Upload", exact=True).click()
    expect(page.locator("#summary")).to_have_text("120 new, 0 known, 0 rejected.")

    page.get_by_role("link", name="Campaigns").click()
    page.get_by_label("Size").fill("40")
    page.get_by_label("Seed").fill("1")
    page.get_by_label("Retrain when it is complete").check()
    page.get_by_role("button", name="Draw campaign").click()
    page.get_by_role("link", name="Start labelling").click()
    for _ in range(40):
        page.keyboard.press(str(CLASSES.index(truth[page.locator("#cutout").get_attribute("data-name")]) + 1))
    expect(page.get_by_text("This campaign is complete.")).to_be_visible()
    expect(page.locator("#saving")).to_have_text("All saved")

    def predictions():
        return read_rows(page.request.get(f"{ZOO}/predictions.csv").text())

    wait_for(lambda: {row["source"] for row in predictions()} == {"prediction"}, 280)
    page.goto("/projects/zoo/ensembles")
    expect(page.locator("[data-version='1'] .badge")).to_have_text("current")
    open_leads_page(page, "Dashboard")
    expect(page.locator("#accuracy")).to_contain_text("by cross-validation")

    commonest = Counter(row["predicted"] for row in predictions()).most_common(1)[0][0]
    alike = {row["name"] for row in predictions() if row["predicted"] == commonest}
    page.get_by_role("link", name=f"Browse those predicted to be {commonest}").click()
    tiles = page.locator(".tile")
    expect(tiles.locator("canvas, img")).to_have_count(len(alike))
    tiles.first.click()
    exception = tiles.first.get_attribute("data-name")
    expect(page.get_by_text(f"Rest: {len(alike) - 1}", exact=True)).to_be_visible()
    page.keyboard.press(f"Shift+Digit{CLASSES.index(commonest) + 1}")
    wait_for(lambda: {row["name"] for row in predictions()} & alike == {exception})

    page.get_by_role("button", name="Draw a campaign from these").click()
    expect(page.get_by_text("Campaign 2 has 1 item")).to_be_visible()
