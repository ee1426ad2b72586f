"""A key or a click acts once, on what the scanner is looking at."""

import re

import pytest
from playwright.sync_api import expect
from tests.browser.scanner import WORDS, on_show, wait_until_saved
from tests.scanning import FIRST_EXPOSURE, cutout_name, set_verdicts, stored_labels, upload
from tests.support import STREAKS_API, read_rows

SMALL = {"width": 1000, "height": 600}


@pytest.fixture
def site(site_in_process):
    return site_in_process


@pytest.fixture
def candidates(open_as, boss, home):
    """Candidates, with 40 exposures of one cutout each."""

    def open_page(query=""):
        upload(boss, "night", [cutout_name(number, FIRST_EXPOSURE + number) for number in range(40)])
        set_verdicts(home, {item: 1 - item / 100 for item in range(1, 41)})
        page = open_as("ann", "scanner", viewport=SMALL)
        page.goto(f"projects/streaks/candidates{query}")
        expect(page.locator("#grid .tile")).to_have_count(40)
        return page

    return open_page


def test_a_key_labels_the_tile_pointed_at_after_a_scroll_and_a_second_key_corrects_it(open_as, boss, home):
    upload(boss, "night", [f"{number:03}.jpg" for number in range(180)])
    page = open_as("ann", "scanner", viewport=SMALL)
    page.goto("projects/streaks/browse?order=path")
    page.locator("#tile-12").hover()
    spot = page.locator("#tile-12").bounding_box()
    page.locator("#grid").evaluate("(grid, by) => grid.scrollTop = by", 8 * (spot["height"] + 2))
    pointed = page.evaluate(
        "({ x, y }) => document.elementFromPoint(x + 30, y + 30).closest('.tile').dataset.name", spot
    )
    expect(page.locator("#cutout")).to_have_attribute("data-name", pointed)
    page.keyboard.type("kd")
    wait_until_saved(page)
    assert pointed != "011.jpg"
    assert [name for name, _ in stored_labels(home)] == [pointed] * 2

    page.mouse.move(990, 10)
    page.locator("#grid").evaluate("grid => grid.scrollTop = 0")
    page.keyboard.press("b")
    expect(page.locator("#last")).to_contain_text("nothing was done")
    expect(page.locator(".cursor")).to_be_in_viewport()
    assert len(stored_labels(home)) == 2


def test_the_cursor_stays_in_view_when_its_exposure_goes_or_its_answer_is_undone(candidates):
    page = candidates("?show=unanswered")
    tiles, cursor = page.locator("#grid .tile"), page.locator(".cursor")
    for _ in range(30):
        page.keyboard.press("ArrowRight")
    page.keyboard.press("x")
    expect(tiles).to_have_count(39)
    expect(cursor).to_have_id("tile-32")
    expect(cursor).to_be_in_viewport()
    expect(cursor.locator("img")).to_be_visible()
    page.keyboard.press("k")
    expect(tiles).to_have_count(38)
    for count, item in ((39, 32), (40, 31)):
        page.keyboard.press("u")
        expect(tiles).to_have_count(count)
        expect(cursor).to_have_id(f"tile-{item}")
        expect(cursor).to_be_in_viewport()


def test_a_double_click_marks_one_exposure(candidates, boss):
    page = candidates()
    page.get_by_role("button", name=f"Mark exposure {FIRST_EXPOSURE} as bad").dblclick()
    page.locator("[data-action=exposure]").dblclick()
    wait_until_saved(page)
    assert len(boss.get(f"{STREAKS_API}/tonight").json["night"]["bad_exposures"]) == 2


def test_the_next_batch_is_one_batch_even_straight_after_a_sweep(open_as, campaign):
    campaign(320)
    page = open_as("ann", "scanner")
    page.goto("projects/streaks/campaigns/1/grid")
    expect(page.locator("#rest")).to_have_text("Rest: 104")
    page.keyboard.press("Shift+B")
    with page.expect_response("**/leases") as leased:
        page.keyboard.press("Enter")
    expect(page.locator("#grid .answered")).to_have_count(0)
    assert page.locator("#grid .tile").count() == len(leased.value.json()["items"]) == 104


def test_enter_confirms_ticks_in_a_campaigns_grid(open_as, boss, cli, home):
    cli("project", "create", "ticks", "--classes", "ring,jet", "--multiple", "--lead", "boss")
    upload(boss, "d", ["a.jpg", "b.jpg"], project="ticks")
    boss.post("/api/v1/projects/ticks/campaigns", json={"datasets": ["d"], "size": 2})
    page = open_as("ann", "admin")
    page.goto("projects/ticks/campaigns/1/grid")
    name = on_show(page)
    page.get_by_role("button", name="ring").click()
    page.keyboard.press("Enter")
    wait_until_saved(page)
    ((labelled, words),) = stored_labels(home)
    assert (labelled, "ring" in words, "jet" in words) == (name, True, False)


def test_a_partial_answer_has_a_key_and_an_items_page_has_undo(open_as, campaign, boss, home):
    campaign(2)
    page = open_as("ann", "scanner")
    page.goto("projects/streaks/campaigns/1/label")
    name = on_show(page)
    page.keyboard.press("r")
    wait_until_saved(page)
    assert stored_labels(home) == [(name, {"real"})]

    page.goto(page.locator("[data-action=open]").get_attribute("href").replace("/sub/path/", ""))
    expect(page.get_by_role("button", name="Undo")).to_be_disabled()
    name = on_show(page)
    page.keyboard.press("k")
    expect(page.locator("#agreed")).to_have_text("Label: real · short · keep")
    assert stored_labels(home)[-1] == (name, WORDS["k"])
    on_show(page)
    page.keyboard.press("u")
    expect(page.locator("#agreed")).to_contain_text("hidden until you answer")
    assert name not in [row["name"] for row in read_rows(boss.get(f"{STREAKS_API}/labels.csv").text)]


def test_a_grid_warns_of_pictures_that_fail(open_as, boss, home):
    upload(boss, "night", ["a.jpg", "b.jpg"])
    for pack in (home.path / "packs").glob("**/*.tar"):
        pack.unlink()
    page = open_as("ann", "scanner")
    page.route("**/pictures?*", lambda route: route.fulfill(status=500))
    page.goto("projects/streaks/browse")
    expect(page.locator("#picture-trouble")).to_contain_text("not arriving")
    page.unroute("**/pictures?*")
    expect(page.locator("#picture-trouble")).to_contain_text("2 pictures cannot be shown")


def test_after_back_browse_shows_the_filter_that_it_applies(open_as, boss):
    upload(boss, "night", ["a.jpg", "b.jpg"])
    page = open_as("ann", "scanner")
    page.goto("projects/streaks/browse")
    page.get_by_text("More filters").click()
    page.get_by_label("Metadata").fill("length>20px")
    page.get_by_label("State").select_option("unlabelled")
    expect(page.locator("#why")).to_contain_text("such as: length>20")
    page.go_back()
    expect(page).to_have_url(re.compile("browse$"))
    expect(page.locator("#found")).to_have_text("2 found")
    expect(page.get_by_label("Metadata")).to_have_value("")
    expect(page.get_by_label("State")).to_have_value("")
