import re

import pytest
from playwright.sync_api import expect
from tests.browser.scanner import WORDS, on_show, wait_until_saved
from tests.scanning import FIRST_EXPOSURE, answer, cutout_name, set_verdicts, stored_labels, upload
from tests.support import STREAKS_API, read_rows


@pytest.fixture
def site(site_in_process):
    return site_in_process


def names(tiles):
    return tiles.evaluate_all("tiles => tiles.map((tile) => tile.dataset.name)")


def agreed(boss):
    return {
        row["name"]: row["kd"] + row["sl"] for row in read_rows(boss.get(f"{STREAKS_API}/labels.csv").text)
    }


def test_exceptions_then_the_rest_in_one_stroke_which_one_undo_reverses(open_as, campaign, boss):
    campaign(110)
    page = open_as("ann", "scanner")
    page.goto("projects/streaks/campaigns/1/grid")
    tiles = page.locator("#grid .tile")
    expect(page.locator("#rest")).to_have_text("Rest: 104")
    shown = names(tiles)
    page.keyboard.press("ArrowRight")
    crossing = {"pointerType": "mouse", "clientX": 900, "bubbles": True}
    tiles.nth(12).evaluate(
        """(tile, crossing) => {
            tile.dispatchEvent(new PointerEvent("pointermove", crossing));
            tile.parentNode.dispatchEvent(new PointerEvent("pointerleave"));
        }""",
        crossing,
    )
    page.keyboard.press("k")
    tiles.nth(20).click()
    tiles.nth(22).click(modifiers=["Shift"])
    page.keyboard.press("Shift+B")
    page.keyboard.press("l")
    wait_until_saved(page)
    exceptions = {shown[1]: "keepshort", **dict.fromkeys(shown[20:23], "ditchlong")}
    assert agreed(boss) == dict.fromkeys(shown, "ditch") | exceptions

    page.keyboard.press("Enter")
    expect(tiles).to_have_count(6)
    page.keyboard.type("uu")
    expect(tiles).to_have_count(109)
    wait_until_saved(page)
    assert agreed(boss) == {shown[1]: "keepshort"}


def test_a_sweep_takes_only_what_has_been_on_screen_and_overrules_nobody(open_as, boss, monkeypatch):
    upload(boss, "night", [f"{number:03}.jpg" for number in range(180)])
    answer(boss, [2], "keep")
    page = open_as("ann", "scanner", viewport={"width": 1000, "height": 600})
    page.goto("projects/streaks/browse")
    page.get_by_label("Order").select_option("path")
    expect(page).to_have_url(re.compile(r"browse\?order=path$"))

    def on_screen():
        expect(page.locator("#grid .tile")).to_have_count(180)
        return set(
            page.evaluate("""() => {
                const { top, bottom } = document.getElementById("grid").getBoundingClientRect();
                const shown = (box) => (Math.min(box.bottom, bottom) - Math.max(box.top, top)) / box.height;
                const tiles = [...document.querySelectorAll("#grid .tile")];
                const whole = tiles.filter((tile) => shown(tile.getBoundingClientRect()) >= 0.9);
                return whole.map((tile) => tile.dataset.name);
            }""")
        )

    seen = on_screen()
    expect(page.locator("#rest")).to_have_text(f"Rest: {len(seen) - 1}")
    page.locator("#grid").evaluate("grid => grid.scrollTop = grid.scrollHeight")
    seen |= on_screen()
    expect(page.locator("#rest")).to_have_text(f"Rest: {len(seen) - 1}")
    page.get_by_role("button", name="Label the rest: No streak").click()
    wait_until_saved(page)
    assert 20 < len(seen) < 120
    assert agreed(boss) == dict.fromkeys(seen, "ditch") | {"001.jpg": "keepshort"}

    monkeypatch.setattr("skysieve.review.browsing.walking.WINDOW_SIZE", 5)
    page.goto("projects/streaks/browse?order=path&name=179")
    expect(page.locator("#found")).to_have_text("1 found")


def test_candidates_arrive_live_and_a_bad_exposure_goes_at_once(open_as, boss, home):
    page = open_as("ann", "scanner")
    page.goto("projects/streaks/candidates")
    expect(page.get_by_text("No data has arrived yet")).to_be_visible()
    upload(boss, "night", [cutout_name(number, FIRST_EXPOSURE + number // 3) for number in range(7)])
    set_verdicts(home, {1: 0.7, 2: 0.6, 4: 0.8})
    tiles = page.locator("#grid .tile")
    expect(tiles).to_have_count(3)
    best = on_show(page)
    set_verdicts(home, {7: 0.99})
    expect(tiles).to_have_count(4)
    assert names(tiles) == [cutout_name(number, FIRST_EXPOSURE + number // 3) for number in (6, 3, 0, 1)]
    page.keyboard.press("k")
    page.get_by_role("button", name=f"Mark exposure {FIRST_EXPOSURE} as bad").click()
    expect(tiles).to_have_count(2)
    expect(page.locator("#bad summary")).to_have_text("Bad exposures: 1")
    page.keyboard.press("u")
    expect(tiles).to_have_count(4)
    assert stored_labels(home) == [(best, WORDS["k"])]
    with page.expect_download() as download:
        page.get_by_role("link", name="Export keepers").click()
    assert [row["name"] for row in read_rows(download.value.path().read_text())] == [best]

    upload(boss, "next night", ["new.jpg"], first_seed=50)
    expect(page.locator("#night")).to_have_text("next night: 1 item")


def test_a_lead_rules_on_a_dispute_and_follows_the_item_to_its_lookalikes(open_as, boss, api):
    upload(boss, "night", ["a.jpg", "b.jpg", "c.jpg"])
    answer(api("ann", "scanner"), [2], "keep"), answer(api("bo", "scanner"), [2], "bogus")
    page = open_as("lead", "lead")
    page.get_by_role("link", name="Team").click()
    page.get_by_role("link", name="Disputes: 1 tied").click()
    expect(page.locator("#facts")).to_contain_text("boNo streakannFast-moving object")
    on_show(page)
    page.keyboard.press("l")
    wait_until_saved(page)
    with page.context.expect_page() as opened:
        page.keyboard.press("o")
    item = opened.value
    expect(item.locator("#agreed")).to_have_text("Ruling: real · long · ditch")
    expect(item.locator("#history tbody tr")).to_have_count(3)
    expect(item.locator("#scores")).to_contain_text("screen")
    on_show(item)
    item.get_by_role("button", name="Make gold").click()
    expect(item.get_by_text("★ gold")).to_be_visible()
    item.get_by_role("link", name="More like this").click()
    expect(item.locator("#found")).to_have_text("3 found")
    assert names(item.locator("#grid .tile"))[0] == "b.jpg"
