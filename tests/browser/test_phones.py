"""No page is wider than a phone. A new page is tried as soon as it has a route."""

import re

import pytest
from playwright.sync_api import expect
from tests.orbit_support import catalogue
from tests.scanning import cutout_name, upload
from tests.support import STREAKS_API
from tests.track_support import add_files, add_track, flyby

NIGHT = "a_night_with_a_long_name_and_nowhere_to_break_it_20190701"
# The themes differ only in their colours, but each must load and fit.
OVERFLOW = """theme => {
    document.documentElement.dataset.bsTheme = theme;
    return document.documentElement.scrollWidth - innerWidth;
}"""


@pytest.fixture
def site(site_in_process):
    return site_in_process


def pages_of(app, project, dataset, item_id):
    parts = {"project": project, "name": dataset, "dataset": dataset, "item_id": item_id}
    for rule in app.url_map.iter_rules():
        is_page = "GET" in rule.methods and not re.search(r"^/api/|static|<zid|<any|\.\w+$", rule.rule)
        if is_page and (project == "streaks" or "project" in rule.arguments):
            yield re.sub(r"<(?:[^>]*:)?(\w+)>", lambda part: str(parts.get(part[1], 1)), rule.rule)[1:]


def test_no_page_scrolls_sideways_at_390_px(app, home, open_as, boss, cli):
    upload(boss, NIGHT, [cutout_name(number) for number in range(4)])
    boss.post(f"{STREAKS_API}/campaigns", json={"datasets": [NIGHT], "size": 4})
    add_track(home, flyby(), dataset=NIGHT)
    track = cli("tracks", "list", "--dataset", NIGHT, "--out", "-").stdout.splitlines()[-1].split(",")[1]
    add_files(home, {"orbits.csv": catalogue(near_earth=3, belt=3)}, "catalogue", "orbits")
    page = open_as("someone_with_a_long_name", "admin", viewport={"width": 390, "height": 844})
    addresses = {
        *pages_of(app, "streaks", NIGHT, 1),
        *pages_of(app, "orbits", "catalogue", 8),
        f"projects/streaks/tracks/{NIGHT}/{track}",
    }
    shown, too_wide = 0, {}
    for address in sorted(addresses):
        answer = page.request.head(address, max_redirects=0)
        if answer.status == 200 and answer.headers["content-type"].startswith("text/html"):
            page.goto(address)
            shown += 1
            if excess := max(page.evaluate(OVERFLOW, theme) for theme in ("light", "dark")):
                too_wide[address] = excess
    assert shown > 40 and too_wide == {}


def test_browse_gives_a_phone_four_rows_of_pictures(open_as, boss):
    upload(boss, "night", [cutout_name(number) for number in range(4)])
    page = open_as("lena", "lead", viewport={"width": 390, "height": 844})
    page.goto("projects/streaks/browse")
    tile = page.locator(".tile").first.bounding_box()
    assert page.locator("#grid").bounding_box()["height"] >= 4 * tile["height"]
    page.get_by_text("More filters").click()
    expect(page.get_by_role("button", name="Draw a campaign from these")).to_be_visible()
