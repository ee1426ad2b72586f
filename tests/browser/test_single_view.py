import pytest
from playwright.sync_api import expect
from tests.browser.scanner import WORDS, label, on_show, wait_until_saved
from tests.scanning import answer, stored_labels, upload
from tests.support import STREAKS_API, read_rows

from skysieve.projects.models import Project
from skysieve.projects.services import get_project, set_member
from skysieve.projects.taxonomy import Choice, Taxonomy


@pytest.fixture
def site(site_in_process):
    return site_in_process


def details_of(boss, name):
    (tile,) = boss.get(f"{STREAKS_API}/browse", query_string={"name": name}).json["results"]
    return boss.get(f"{STREAKS_API}/items/{tile['item_id']}/details").json


def test_a_reason_a_note_and_a_change_from_the_strip(open_as, campaign, boss):
    campaign(8)
    page = open_as("ann", "scanner")
    page.goto("label")
    first = on_show(page)
    page.keyboard.press("n")
    page.keyboard.type("kind of <b>odd</b>\n")
    page.keyboard.type("b2")
    (second, _), _ = label(page, 2, "k")
    fourth = on_show(page)
    page.locator(f"#strip [title='{second}']").click()
    expect(page.locator("#cutout")).to_have_attribute("data-name", second)
    page.keyboard.type("l")
    assert on_show(page) == fourth
    page.keyboard.type("b3u")
    assert on_show(page) == fourth
    page.get_by_text("Sure of only part of it?").click()
    page.get_by_role("button", name="ditch", exact=True).click()
    wait_until_saved(page)
    said = details_of(boss, first)
    assert (said["history"][0]["reason"], said["notes"][0]["text"]) == ("ghost", "kind of <b>odd</b>")
    assert set(details_of(boss, second)["tile"]["words"]) == WORDS["l"]
    assert details_of(boss, fourth)["tile"]["words"] == ["ditch"]
    expect(page.locator("#count")).to_have_text("4 of 8 done")


def test_even_a_lead_sees_scores_and_votes_only_after_answering(open_as, campaign, boss):
    campaign(3, votes=2)
    answer(boss, [1, 2, 3], "long")
    page = open_as("lead", "lead")
    page.goto("label")
    on_show(page)
    page.keyboard.press("i")
    expect(page.locator("#facts")).to_contain_text("hidden until you answer")
    expect(page.locator("#facts")).not_to_contain_text("boss")
    page.keyboard.press("b")
    page.keyboard.press("ArrowLeft")
    expect(page.locator("#facts")).to_contain_text("bossTrail that leaves the frame")
    expect(page.locator("#facts")).to_contain_text("(version 1)")


def test_keys_views_and_the_theme_can_be_changed_and_are_remembered(open_as, campaign, home):
    campaign(5)
    page = open_as("ann", "scanner", color_scheme="light")
    page.goto("label")
    on_show(page)
    stored = page.locator("#stage").screenshot()
    page.keyboard.press("?")
    expect(page.get_by_alt_text("Simulated: Ghost").first).to_have_js_property("complete", True)
    page.locator("#bindings").get_by_text("Fast-moving object").click()
    page.keyboard.press("b")
    page.keyboard.press("l")
    page.keyboard.press("Escape")
    looks = {stored}
    for key in "tttvz":
        page.keyboard.press(key)
        looks.add(page.locator("#stage").screenshot())
    assert len(looks) == 6
    page.get_by_role("button", name="dark and light").click()

    page.reload()
    expect(page.locator("html")).to_have_attribute("data-bs-theme", "dark")
    expect(page.locator("#stage canvas")).to_have_css("filter", "invert(1)")
    label(page, 2, "bk")
    wait_until_saved(page)
    assert [words for _, words in stored_labels(home)] == [WORDS["k"], WORDS["b"]]


@pytest.mark.parametrize(
    ("width", "height", "touch"), [(1366, 650, False), (820, 1180, True)], ids=["laptop", "tablet"]
)
def test_every_control_is_in_reach_without_scrolling(open_as, campaign, home, width, height, touch):
    campaign(12)
    page = open_as("ann", "admin", viewport={"width": width, "height": height}, has_touch=touch)
    page.goto("label")
    label(page, 10)
    on_show(page)
    for part in page.locator("#cutout, #workbench [data-action], #contrast, #strip .tile").all():
        expect(part).to_be_in_viewport(ratio=0.99)
    assert page.evaluate("[document.documentElement.scrollWidth, document.body.scrollHeight]") == [
        width,
        height,
    ]
    button = page.get_by_role("button", name="No streak bogus")
    button.tap() if touch else button.click()
    wait_until_saved(page)
    assert len(stored_labels(home)) == 11


def test_an_empty_queue_says_why_and_fills_when_others_leave(open_as, campaign):
    campaign(6)
    first, second = open_as("ann", "scanner"), open_as("bo", "scanner")
    first.goto("label")
    on_show(first)
    second.goto("label")
    expect(second.locator("#why")).to_contain_text("Others are holding 6")
    first.get_by_role("link", name="Team").click()
    expect(second.locator("#cutout")).to_be_visible()


def test_a_project_with_tick_boxes_and_no_ensemble(open_as, boss, home):
    classes = {"ghost": "1", "satellite": "s", "bad column": ""}
    taxonomy = Taxonomy(
        questions={name: (name, f"not {name}") for name in classes},
        choices=[Choice(key=key, title=name, words=(name,)) for name, key in classes.items()],
        multiple=True,
    )
    with home.db.write() as session:
        session.add(Project(name="ticks", kind="image", questions=taxonomy.model_dump(mode="json")))
        set_member(session, get_project(session, "ticks"), "boss", "lead")
    api = "/api/v1/projects/ticks"
    upload(boss, "d", ["a.jpg", "b.jpg"], project="ticks")
    page = open_as("ann", "admin")
    page.goto("projects/ticks/campaigns")
    page.get_by_role("button", name="Draw campaign").click()
    page.get_by_role("link", name="Start labelling").click()
    first = on_show(page)
    page.keyboard.type("1s21\n")
    on_show(page)
    page.keyboard.press("Enter")
    expect(page.get_by_text("This campaign is complete.")).to_be_visible()
    rows = {
        row.pop("name") == first: list(row.values()) for row in read_rows(boss.get(f"{api}/labels.csv").text)
    }
    assert rows == {
        True: ["not ghost", "satellite", "bad column"],
        False: ["not ghost", "not satellite", "not bad column"],
    }
