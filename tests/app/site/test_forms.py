"""Forms that are repeated, stale or refused, and pages that outlive their login."""

import threading
from concurrent.futures import ThreadPoolExecutor

import pytest
from tests.orbit_support import CERES, HEADER, ORBITS_API
from tests.page_forms import form_on, question_in
from tests.scanning import cutout_name, upload
from tests.support import PASSWORD, STREAKS_API, logged_in

from skysieve.campaigns import pages as campaign_pages
from skysieve.web import repeats

CAMPAIGNS, SETTINGS = "/projects/streaks/campaigns", "/projects/streaks/members"


@pytest.fixture
def boss(api):
    return api("boss", "admin")


@pytest.fixture
def browser(app, boss):
    client = logged_in(app, "boss")
    del client.environ_base["HTTP_X_CSRFTOKEN"]
    return client


@pytest.fixture
def draw(boss, browser):
    upload(boss, "night", [cutout_name(number) for number in range(12)])
    return form_on(browser, CAMPAIGNS).filled(size="2")


def sizes(boss):
    return [campaign["size"] for campaign in boss.get(f"{STREAKS_API}/campaigns").json["results"]]


def test_a_copy_that_arrives_while_the_first_is_acting_gets_its_answer(app, boss, draw, browser, monkeypatch):
    acting, waiting, request_campaign = threading.Event(), threading.Event(), campaign_pages.request_campaign

    def slowly(*arguments):
        acting.set()
        assert waiting.wait(60)
        return request_campaign(*arguments)

    monkeypatch.setattr(campaign_pages, "request_campaign", slowly)
    monkeypatch.setattr(repeats.time, "sleep", lambda _: waiting.set())
    twin = app.test_client()
    twin.set_cookie("skysieve", browser.get_cookie("skysieve").value)
    with ThreadPoolExecutor(1) as thread:
        first = thread.submit(draw.send, browser)
        assert acting.wait(60)
        assert draw.send(twin, follow_redirects=True).text.count("alert-success") == 1
        assert first.result().location == CAMPAIGNS
    assert sizes(boss) == [2]


def test_a_form_that_is_edited_and_sent_again_acts_again(boss, browser, draw):
    for form in (draw, draw.filled(size="3"), draw):
        form.send(browser)
    assert sizes(boss) == [2, 3]


def test_a_program_that_posts_without_a_key_acts_each_time_and_is_not_asked(app, boss, draw):
    program = logged_in(app, "boss")
    for _ in range(2):
        program.post(CAMPAIGNS, data={"datasets": "night", "size": 2})
    program.post("/projects/streaks/datasets/night/test-only")
    assert sizes(boss) == [2, 2]
    assert boss.get(f"{STREAKS_API}/datasets/night").json["test_only"]


def test_a_refused_form_acts_once_its_cause_has_gone(boss, browser):
    form = form_on(browser, SETTINGS).filled(name="ann", role="lead")
    assert "There is no user called ann." in form.send(browser, follow_redirects=True).text
    boss.post("/api/v1/users", json={"name": "ann", "password": PASSWORD, "role": "scanner"})
    assert "ann is a lead of streaks." in form.send(browser, follow_redirects=True).text


def test_errors_are_sentences(browser, draw):
    page = draw.filled(mid_from="1.7", size="many").send(browser, follow_redirects=True).text
    assert "Size must be a valid integer." in page
    assert "Mid from must be less than" in page
    assert "Open the page that it belongs to" in browser.get("/logout").text
    assert "That address was not found. Check it" in browser.get("/nowhere").text


def test_stale_settings_change_only_what_was_edited_and_a_clash_is_refused(boss, browser):
    stale = form_on(browser, SETTINGS, "/projects/streaks/settings")
    boss.patch(STREAKS_API, json={"description": "theirs"})
    stale.filled(station="I41").send(browser)
    assert (
        "changed after you opened" in stale.filled(description="x").send(browser, follow_redirects=True).text
    )
    project = boss.get(STREAKS_API).json
    assert (project["description"], project["settings"]["station"]) == ("theirs", "I41")


def test_a_stale_mapping_keeps_what_the_api_set(boss, browser):
    zoo, page = "/api/v1/projects/zoo", "/projects/zoo/members"
    boss.post("/api/v1/projects", json={"name": "zoo", "classes": ["noisy", "fast", "slow"]})
    stale = form_on(browser, page, "/projects/zoo/mapping")
    boss.put(f"{zoo}/mapping", json={"mapping": {"noisy": "real ditch"}})
    stale.filled(**{"class:fast": "bogus"}).send(browser)
    form_on(browser, page, "/projects/zoo/mapping").filled(**{"class:slow": "real"}).send(browser)
    expected = {"noisy": ["ditch", "real"], "fast": ["bogus"], "slow": ["real"]}
    assert boss.get(zoo).json["mapping"] == expected


def test_freezing_takes_the_label_on_show_and_refuses_one_changed_meanwhile(boss, browser):
    upload(boss, "seen", {"seen.csv": (HEADER + CERES).encode()}, project="orbits")
    sets = "/projects/orbits/sets"

    def standing():
        (found,) = boss.get(f"{ORBITS_API}/sets").json["results"]
        return found["label"], found["frozen"]

    stale = question_in(form_on(browser, sets, f"{sets}/seen/freeze").send(browser))
    form_on(browser, sets, f"{sets}/seen/label").filled(label="none").send(browser)
    stale.send(browser)
    assert standing() == ("none", False)
    question = question_in(
        form_on(browser, sets, f"{sets}/seen/freeze").filled(label="impactor").send(browser)
    )
    assert "the label impactor" in question.fields["form_confirmed"]
    assert standing() == ("none", False)
    question.send(browser)
    assert standing() == ("impactor", True)


def log_in_again(browser, name):
    form_on(browser, "/account", "/logout").send(browser)
    form_on(browser, "/login").filled(username=name, password=PASSWORD).send(browser)


def test_a_page_works_after_its_owners_new_login_or_password_but_not_under_anothers(
    boss, add_user, browser, draw
):
    add_user("other", "lead")
    log_out = form_on(browser, "/account", "/logout")
    log_in_again(browser, "other")
    assert "from another login" in draw.send(browser, follow_redirects=True).text
    assert sizes(boss) == []
    log_in_again(browser, "boss")
    password = form_on(browser, "/account", "/account/password")
    password.filled(current=PASSWORD, password="another one").send(browser)
    draw.send(browser)
    assert sizes(boss) == [2]
    log_out.send(browser)
    assert browser.get("/account").status_code == 302
    assert draw.send(browser).location == f"/login?next={CAMPAIGNS}"


def test_only_our_own_pages_can_log_out_without_the_token(browser):
    assert browser.post("/logout", headers={"Origin": "http://elsewhere.invalid"}).status_code == 400
    assert browser.get("/account").status_code == 200
    browser.post("/logout", headers={"Origin": "http://localhost"})
    assert browser.get("/account").status_code == 302
