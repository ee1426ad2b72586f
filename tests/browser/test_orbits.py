import gzip

from playwright.sync_api import expect
from tests.browser.scanner import open_leads_page
from tests.orbit_support import APOPHIS, CERES, HEADER, ORBITS_API, catalogue
from tests.support import multipart, read_rows


def test_a_lead_goes_from_a_catalogue_to_a_shortlist_through_the_pages(open_as, tmp_path):
    page = open_as("lead", "lead")
    (tmp_path / "orbits.csv.gz").write_bytes(gzip.compress(catalogue(near_earth=200, belt=200)))
    page.goto("/projects/orbits")
    page.get_by_role("link", name="Upload files").click()
    page.get_by_label("Dataset", exact=False).fill("catalogue")
    page.set_input_files("[name=files]", tmp_path / "orbits.csv.gz")
    page.get_by_role("button", name="Upload", exact=True).click()
    expect(page.locator("#summary")).to_contain_text("400 new, 0 known, 0 rejected.")

    page.get_by_role("link", name="Campaigns").click()
    page.get_by_label("Size").fill("12")
    page.get_by_label("Seed").fill("1")
    page.get_by_role("button", name="Draw campaign").click()
    page.get_by_role("link", name="Start labelling").click()
    card, answers = page.locator("#cutout"), {}
    for _ in range(12):
        name = card.get_attribute("data-name")
        answers[name] = "impactor" if int(name.rpartition("-")[2]) < 200 else "benign"
        page.keyboard.press(answers[name][0])
        expect(page.locator(f"#cutout[data-name='{name}']")).to_be_hidden()
    expect(page.locator("#saving")).to_have_text("All saved")
    exported = read_rows(page.request.get(f"{ORBITS_API}/labels.csv").text())
    assert {row["name"]: row["hazard"] for row in exported} == answers

    open_leads_page(page, "Sets")
    overridden = list(answers.values()).count("impactor")
    expect(page.locator("[data-set=catalogue] td").nth(3)).to_have_text(str(overridden))

    open_leads_page(page, "Ensembles")
    page.get_by_label("Seed").fill("1")
    page.get_by_role("button", name="Retrain").click()
    page.get_by_role("link", name="Version 2").click(timeout=300_000)
    expect(page.locator("#rates")).to_contain_text("MOID < 0.05 au")

    open_leads_page(page, "Follow-up")
    page.get_by_role("button", name="Follow up").click()
    page.get_by_label("Arc at most").fill("30000", timeout=120_000)
    page.get_by_role("button", name="Apply").click()
    expect(page.locator("#shortlist")).to_contain_text("SIM-0-")
    expect(page.get_by_text("A score is not an impact probability")).to_be_visible()


def test_on_a_phone_an_object_is_found_and_its_card_can_be_read(open_as, api):
    lead = api("boss")
    table = (HEADER + APOPHIS + CERES).encode()
    lead.post(f"{ORBITS_API}/datasets/seen/items", data=multipart({"orbits.csv": table}))
    page = open_as("lead", "lead", viewport={"width": 390, "height": 844})
    page.goto("/projects/orbits/objects")
    page.get_by_label("Name, number or designation").fill("2004 mn4")
    page.keyboard.press("Enter")
    expect(page.locator("#objects tbody th")).to_have_text([APOPHIS[:24]])
    assert page.evaluate("document.documentElement.scrollWidth") == 390

    page.get_by_role("button", name="Draw campaign").click()
    page.get_by_role("link", name="Start labelling").click(timeout=120_000)
    assert page.locator("#cutout").bounding_box(timeout=120_000)["width"] > 340
    expect(page.get_by_role("button", name="Benign")).to_be_in_viewport()
    expect(page.locator("#workbench .rule")).to_contain_text("0.05 au or less")
