"""From a night's arrival to its report, with the keys."""

import pytest
from playwright.sync_api import expect
from tests.browser.scanner import wait_until_saved
from tests.scanning import stored_labels
from tests.track_support import add_track, flyby


@pytest.fixture
def site(site_in_process):
    return site_in_process


def test_a_track_is_split_joined_answered_with_one_key_and_reported(open_as, home, cli):
    names = add_track(home, flyby(), (0, 0.3, 0.6, 0.9))
    cli("tracks", "list", "--dataset", "night", "--out", "-")
    page = open_as("ann", "scanner")
    page.goto("projects/streaks/candidates")
    tiles, tracks = page.locator("#grid .tile:has(img)"), page.locator(".object")
    expect(tracks).to_contain_text("4 streaks")
    expect(tiles).to_have_count(4)

    for key in ("Space", "ArrowRight", "Space", "s"):
        page.keyboard.press(key)
    expect(tracks).to_have_count(2)
    page.keyboard.press("j")
    expect(page.locator("#refused")).to_contain_text("two or more")
    page.keyboard.press("u")
    expect(tracks).to_have_count(1)

    page.keyboard.press("k")
    expect(page.locator("#last")).to_contain_text("4 labelled")
    wait_until_saved(page)
    assert len(stored_labels(home)) == len(names)
    page.keyboard.press("r")
    page.locator("[name=submitter]").fill("A. Scanner")
    page.get_by_role("button", name="Write the report").click()
    expect(page.locator("#objects")).to_contain_text("reported")
    with page.expect_download() as download:
        page.get_by_role("link", name="XML").click()
    assert download.value.path().read_text().count("<optical>") == 8
