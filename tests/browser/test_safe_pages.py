"""Forms that are clicked twice, refused, left open or sent too early."""

import re
import time

import pytest
import sqlalchemy as sa
from playwright.sync_api import expect
from tests.orbit_support import CERES, HEADER, ORBITS_API
from tests.scanning import cutout_name, upload
from tests.support import PASSWORD, STREAKS_API, noise

from skysieve.accounts.services import set_password
from skysieve.jobs.models import Job


@pytest.fixture
def site(site_in_process):
    return site_in_process


@pytest.fixture
def page(open_as, boss):
    upload(boss, "night", [cutout_name(number) for number in range(12)])
    return open_as("lead", "admin")


def listed(boss, what, field):
    return [each[field] for each in boss.get(f"{STREAKS_API}/{what}").json["results"]]


def button(page, name):
    return page.get_by_role("button", name=name, exact=True)


def test_a_double_click_draws_deletes_and_restores_once(page, boss):
    page.goto("projects/streaks/campaigns")
    page.get_by_label("Size").fill("3")
    button(page, "Draw campaign").dblclick()
    expect(page.locator(".campaign")).to_have_count(1)
    expect(page.get_by_label("Size")).to_have_value("300")
    # A slow hand's second click lands on the next page.
    button(page, "Draw campaign").hover()
    page.mouse.down(click_count=2), page.mouse.up(click_count=2)
    page.goto("projects/streaks/datasets/night/delete")
    button(page, "Delete the dataset").dblclick()
    button(page, "Restore").dblclick()
    expect(page.get_by_role("alert")).to_contain_text("night is back")
    assert listed(boss, "campaigns", "closed") == [False]


def test_a_refused_form_keeps_what_was_typed(page):
    page.goto("projects/streaks/campaigns")
    page.get_by_label("Size").fill("7")
    page.get_by_label("Retrain when it is complete").check()
    page.get_by_text("How to draw").click()
    page.get_by_label("Strategy").select_option("bands")
    for band in ("Low", "Mid", "High"):
        page.get_by_label(f"{band} share").fill("0")
    button(page, "Draw campaign").click()
    expect(page.locator("main .alert-danger")).to_be_visible()
    expect(page.get_by_label("Size")).to_have_value("7")
    expect(page.get_by_label("Retrain when it is complete")).to_be_checked()
    expect(page.get_by_label("Strategy")).to_have_value("bands")
    page.get_by_label("Low share").fill("1")
    button(page, "Draw campaign").click()
    expect(page.locator(".campaign")).to_contain_text("0 of 7")


def test_the_end_of_a_job_leaves_what_is_being_typed(page, home):
    page.goto("projects/streaks/ensembles")
    page.get_by_label("Completeness target").fill("0.95")
    with home.db.write() as session:
        session.execute(sa.update(Job).values(state="done"))
    expect(page.locator(".job")).to_have_count(0)
    expect(page.get_by_label("Completeness target")).to_have_value("0.95")
    expect(page.get_by_label("Completeness target")).to_be_focused()


def test_the_end_of_a_job_lets_a_slow_link_arrive(page, home):
    def end_the_job_meanwhile(route):
        with home.db.write() as session:
            session.execute(sa.update(Job).values(state="done"))
        time.sleep(1.5)  # three of the page's polls
        route.continue_()

    page.goto("projects/streaks/ensembles")
    page.route("**/ensembles/1", end_the_job_meanwhile)
    page.get_by_role("link", name="Version 1").click()
    expect(page).to_have_url(re.compile("/ensembles/1$"))


def test_what_cannot_be_undone_asks_first(page, boss):
    page.goto("projects/streaks/datasets/night")
    button(page, "Make test-only for good").click()
    page.get_by_role("link", name="Cancel").click()
    assert listed(boss, "datasets", "test_only") == [False]
    button(page, "Make test-only for good").click()
    button(page, "Make it test-only").click()
    page.get_by_role("link", name="Draw a campaign").wait_for()
    assert listed(boss, "datasets", "test_only") == [True]


def test_freezing_takes_the_label_on_show_and_removing_the_only_lead_asks(page, boss):
    upload(boss, "seen", {"seen.csv": (HEADER + CERES).encode()}, project="orbits")
    page.goto("projects/orbits/sets")
    page.get_by_label("Label of seen").select_option("impactor")
    button(page, "Freeze for good").click()
    button(page, "Freeze the set").click()
    expect(page.locator("[data-set=seen]")).to_contain_text(re.compile("frozen.*impactor", re.DOTALL))
    page.goto("projects/orbits/members")
    button(page, "Remove").click()
    expect(page.get_by_text("boss is the only lead of orbits")).to_be_visible()
    assert boss.get(ORBITS_API).json["role"] == "lead"


def test_a_users_page_that_was_left_open_changes_only_the_password(page, api):
    ann, other = api("ann", "admin"), api("other", "admin")
    page.goto("users")
    other.patch("/api/v1/users/ann", json={"is_admin": False, "active": False})
    form = page.get_by_role("form", name="ann")
    form.get_by_label("New password").fill("another one")
    form.get_by_role("button", name="Save").click()
    expect(page.get_by_role("alert")).to_have_text("Saved ann.")
    expect(form.get_by_role("checkbox", checked=True)).to_have_count(0)
    assert ann.get("/api/v1/me").status_code == 401


def test_a_page_that_outlives_its_login_comes_back_as_it_was_typed(page, home, boss, log_in):
    page.goto("projects/streaks/campaigns")
    page.get_by_label("Size").fill("4")
    with home.db.write() as session:
        set_password(session, "lead", PASSWORD)
    button(page, "Draw campaign").click()
    expect(page.get_by_role("alert")).to_contain_text("nothing was done")
    page.get_by_label("Username").fill("lead")
    page.get_by_label("Password").fill(PASSWORD)
    button(page, "Log in").click()
    expect(page.get_by_label("Size")).to_have_value("4")

    other = log_in(page.context.new_page(), "lead")
    button(page, "Draw campaign").click()
    expect(page.locator(".campaign")).to_contain_text("0 of 4")
    log_in(other, "boss")
    button(page, "Log out").click()
    expect(button(page, "Log in")).to_be_visible()


def test_reloading_after_creating_a_token_makes_no_other(page):
    page.goto("account")
    button(page, "Create a token").click()
    expect(page.locator("#new-token")).to_contain_text("sky_")
    page.reload()
    expect(button(page, "Revoke")).to_have_count(2)


def test_users_and_jobs_fit_a_phone(page, add_user):
    add_user("a-person-whose-name-is-as-long-as-a-whole-line-of-a-phone", "lead")
    page.set_viewport_size({"width": 390, "height": 800})
    page.goto("projects/streaks/jobs")
    button(page, "Cancel").click()
    page.get_by_text("Finished").wait_for()
    for address in ("projects/streaks/jobs", "users", "audit", "projects/streaks/members"):
        page.goto(address)
        assert page.evaluate("document.documentElement.scrollWidth") <= 390, address


def image(name, seed):
    return {"name": name, "mimeType": "image/jpeg", "buffer": noise(seed)}


# A folder that yields its one file only when the test calls `finishReading`.
DROP_A_SLOW_FOLDER = """(bytes) => {
    const file = { isFile: true, name: "c.jpg", file: (give) => give(new File([new Uint8Array(bytes)], "c.jpg")) };
    const batches = [new Promise((give) => (window.finishReading = () => give([file]))), Promise.resolve([])];
    const folder = { isDirectory: true, name: "second", createReader: () => ({ readEntries: (give) => batches.shift().then(give) }) };
    const dataTransfer = { items: [{ webkitGetAsEntry: () => folder }] };
    document.getElementById("drop").dispatchEvent(Object.assign(new Event("drop"), { dataTransfer }));
}"""  # noqa: E501


def test_an_upload_takes_nothing_from_the_one_before(page, boss):
    page.goto("projects/streaks/datasets")
    page.get_by_label("Dataset").fill("first")
    page.set_input_files("[name=files]", [image("a.jpg", 101), image("b.jpg", 102)])
    table = {"name": "labels.csv", "mimeType": "text/csv", "buffer": b"name,label\na.jpg,odd\n"}
    page.set_input_files("[name=labels]", table)
    button(page, "Upload").click()
    expect(page.locator("#mapping")).to_be_visible()
    expect(button(page, "Upload")).to_be_enabled()

    page.evaluate(DROP_A_SLOW_FOLDER, list(noise(103)))
    expect(button(page, "Upload")).to_be_disabled()
    page.get_by_label("Dataset").press("Enter")
    expect(page.get_by_label("Dataset")).to_have_value("second")
    expect(page.locator("[name=labels]")).to_have_value("")
    page.evaluate("finishReading()")
    button(page, "Upload").click()
    expect(page.locator("#summary")).to_have_text("1 new, 0 known, 0 rejected.")
    expect(page.get_by_label("Dataset")).to_have_value("")
    assert listed(boss, "datasets/second/items", "path") == ["c.jpg"]


def test_an_upload_that_cannot_reach_the_server_says_so_and_can_be_sent_again(page):
    page.goto("projects/streaks/datasets")
    page.get_by_label("Dataset").fill("first")
    page.set_input_files("[name=files]", image("a.jpg", 101))
    page.context.set_offline(True)
    button(page, "Upload").click()
    expect(page.locator("#summary")).to_contain_text("The server cannot be reached. Check your connection")
    page.context.set_offline(False)
    button(page, "Upload").click()
    expect(page.locator("#summary")).to_contain_text("1 new")


def test_the_api_reference_follows_the_theme(browser, site, boss, log_in):
    with browser.new_context(color_scheme="light") as context:
        page = log_in(context.new_page(), "boss")
        page.locator("#theme").click()
        page.goto(f"{site.url}/api/docs")
        colour = page.get_by_text("Upload items").evaluate("text => getComputedStyle(text).color")
        assert min(map(int, colour.strip("rgb()").split(","))) > 150


def test_the_upload_form_of_the_docs_works_at_its_defaults(browser, site, boss, log_in):
    with browser.new_context() as context:  # Swagger UI has pictures of its own, which `open_as` forbids
        page = log_in(context.new_page(), "boss")
        page.goto(f"{site.url}/api/docs")
        page.get_by_text("Upload items").click()
        button(page, "Try it out").click()
        page.get_by_placeholder("project").fill("streaks")
        page.get_by_placeholder("dataset").fill("tried")
        page.locator("[data-property-name=files] input[type=file]").first.set_input_files(image("a.jpg", 1))
        with page.expect_response("**/items") as answered:
            button(page, "Execute").click()
        assert answered.value.json().get("new") == 1, answered.value.text()
