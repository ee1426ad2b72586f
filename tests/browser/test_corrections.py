"""People change their minds on the pages, and what is stored is what the page then shows."""

import pytest
from playwright.sync_api import expect
from tests.browser.scanner import wait_until_saved
from tests.scanning import answer, upload
from tests.support import STREAKS_API, read_rows

K = "real", "short", "keep"


@pytest.fixture
def site(site_in_process):
    return site_in_process


def votes(boss):
    rows = read_rows(boss.get(f"{STREAKS_API}/votes.csv").text)
    return [" ".join(filter(None, list(row.values())[1:-1])) for row in rows]


def stored(boss):
    tile = boss.get(f"{STREAKS_API}/items/1/details").json["tile"]
    return " ".join(tile["words"]), tile["ruled"], tile["gold"]


def test_going_back_replaces_an_answer_whole(open_as, campaign, boss):
    campaign(6)
    page = open_as("ann", "scanner")
    page.goto("projects/streaks/campaigns/1/label")
    page.get_by_text("Sure of only part of it?").click()

    def go_back_after(*keys):
        expect(page.locator("#cutout")).to_be_visible()
        for key in (*keys, "ArrowLeft"):
            page.keyboard.press(key)
        expect(page.locator("#reviewing")).to_be_visible()
        expect(page.locator("#cutout")).to_be_visible()

    for key in "kb":
        go_back_after(key)
        page.locator('[data-word="real"]').click()
    go_back_after("b", "2")
    page.keyboard.press("b")
    wait_until_saved(page)
    assert sorted(votes(boss)) == ["ann bogus ditch 0", "ann real 0", "ann real 0"]


def test_gold_stores_the_answer_on_the_tile_and_undo_leaves_no_ruling(open_as, boss, api):
    upload(boss, "night", ["a.jpg"])
    for name in ("ann", "bo", "cy"):
        answer(api(name, "scanner"), [1], *K)
    page = open_as("lena", "lead")
    page.goto("projects/streaks/browse?dataset=night")
    expect(page.locator("#cutout")).to_be_visible()
    page.keyboard.type("bg")
    wait_until_saved(page)
    assert stored(boss) == ("bogus ditch", True, True)
    expect(page.locator("#state")).to_contain_text("Ruling: No streak")
    page.keyboard.press("u")
    wait_until_saved(page)
    assert stored(boss) == ("keep real short", False, False)
    assert votes(boss)[-1] == "lena bogus ditch 0"


def test_a_lead_rules_votes_otherwise_and_withdraws_the_ruling_on_an_items_page(open_as, boss, api):
    upload(boss, "night", ["a.jpg"])
    for name in ("ann", "bo"):
        answer(api(name, "scanner"), [1], *K)
    page = open_as("lena", "lead")
    page.goto("projects/streaks/items/1")
    agreed = page.locator("#agreed")

    def press(key, history_rows):
        expect(page.locator("#cutout")).to_be_visible()
        page.keyboard.press(key)
        expect(page.locator("#history tbody tr")).to_have_count(history_rows)

    page.get_by_label("My answer is a ruling").check()
    press("b", 3)
    press("l", 4)
    expect(agreed).to_have_text("Ruling: bogus · ditch")
    assert votes(boss)[2:] == ["lena real long ditch 0", "lena bogus ditch 1"]

    page.get_by_role("button", name="Withdraw the ruling").dblclick()
    expect(agreed).to_have_text("Label: real · short · keep")
    expect(page.locator("#gold")).to_have_text("Make gold, as real · long · ditch")
    press("u", 6)
    expect(agreed).to_have_text("Ruling: bogus · ditch")


def test_the_upload_page_says_that_corrections_stand(open_as, boss, tmp_path):
    upload(boss, "night", ["a.jpg"])
    answer(boss, [1], "bogus", replace=True, ruling=True)
    (tmp_path / "labels.csv").write_text("name,label\na.jpg,keep\n")
    page = open_as("lena", "lead")
    page.goto("projects/streaks/datasets")
    page.locator('[name="dataset"]').fill("night")
    page.locator('[name="labels"]').set_input_files(tmp_path / "labels.csv")
    page.get_by_role("button", name="Upload").click()
    expect(page.get_by_text("In 1 row, a ruling or an answer given on a page says otherwise")).to_be_visible()
    expect(page.locator("#rejections")).to_contain_text("it says keep, but the answer bogus stands")
    assert stored(boss) == ("bogus ditch", True, False)


def test_an_items_page_takes_partial_answers_and_reasons(open_as, boss):
    upload(boss, "night", ["a.jpg"])
    page = open_as("ann", "scanner")
    page.goto("projects/streaks/items/1")
    ghost = page.locator('[data-reason="ghost"]')

    def press(key, newest):
        expect(page.locator("#cutout")).to_be_visible()
        page.keyboard.press(key)
        expect(page.locator("#history tbody tr").first).to_contain_text(newest)

    press("r", "real")
    expect(ghost).to_be_disabled()
    press("b", "bogus")
    press("2", "bogus · ditch (ghost)")
    expect(ghost).to_have_attribute("aria-pressed", "true")
    page.keyboard.press("u")
    expect(ghost).to_have_attribute("aria-pressed", "false")
    assert stored(boss) == ("bogus ditch", False, False)
