"""Each test ends by comparing every stored row with the keys pressed, so a double fails as a loss does."""

import pytest
from playwright.sync_api import expect
from tests.browser.scanner import WORDS, label, on_show, wait_until_saved
from tests.scanning import stored_labels
from tests.support import PASSWORD, wait_for

from skysieve.accounts.services import set_password


@pytest.fixture
def site(request):
    return request.getfixturevalue(getattr(request, "param", "site_in_process"))


@pytest.fixture
def page(open_as, campaign):
    """A scanner's single view, with the 20 items that it holds already fetched."""
    campaign(40)
    page = open_as("ann", "scanner")
    page.goto("label")
    fetched = """() => performance.getEntriesByType("resource")
        .flatMap(({ name }) => name.split("/pictures?items=")[1]?.split(",") ?? []).length"""
    wait_for(lambda: page.evaluate(fetched) >= 20)
    return page


def test_the_network_drops_and_an_answer_to_a_save_is_lost(page, home):
    given = label(page, 3)
    wait_until_saved(page)
    page.context.set_offline(True)
    given += label(page, 12)
    expect(page.locator("#saving")).to_have_text("12 unsaved")
    expect(page.locator("#trouble")).to_contain_text("cannot be reached")
    page.route("**/actions", lambda route: (route.fetch(), route.abort()), times=1)
    page.context.set_offline(False)
    given += label(page, 25)
    expect(page.get_by_text("This campaign is complete.")).to_be_visible()
    expect(page.locator("#trouble")).to_be_hidden()
    assert stored_labels(home) == given


@pytest.mark.parametrize("site", ["server"], indirect=True)
def test_the_server_restarts(page, site, home):
    given = label(page, 5)
    site.stop()
    given += label(page, 10)
    expect(page.locator("#trouble")).to_be_visible()
    site.start()
    given += label(page, 25)
    wait_until_saved(page)
    assert stored_labels(home) == given


def test_a_reload_and_a_closed_tab(page, home):
    page.context.route(
        "**/actions", lambda route: route.fulfill(body="<h1>Log in to the hotel's network</h1>")
    )
    given = label(page, 6)
    page.reload()
    expect(page.locator("#saving")).to_have_text("6 unsaved")
    expect(page.locator("#strip .tile")).to_have_count(6)
    given += label(page, 6)
    assert len({name for name, _ in given}) == 12
    later = page.context.new_page()
    page.close()
    later.context.unroute_all(behavior="ignoreErrors")
    later.goto("account")
    wait_until_saved(later)
    assert stored_labels(home) == given


def test_two_tabs(page, home):
    other = page.context.new_page()
    other.goto("label")
    given = []
    for turn in range(8):
        tab = (page, other)[turn % 2]
        for name, _ in given[-5:]:
            expect(tab.locator("#name")).not_to_have_text(name)
        given += label(tab, 5)
    for tab in (page, other):
        expect(tab.get_by_text("This campaign is complete.")).to_be_visible()
    assert stored_labels(home) == given
    assert len({name for name, _ in given}) == 40


def test_a_login_expires_and_someone_else_logs_in_first(page, home, add_user, log_in):
    add_user("bo", "scanner")
    with home.db.write() as session:
        set_password(session, "ann", PASSWORD)
    given = label(page, 4)
    expect(page.locator("#trouble")).to_contain_text("Your login has ended")
    other = log_in(page.context.new_page(), "bo")
    other.goto("label")
    his = label(other, 1)
    wait_until_saved(other)
    given += label(page, 2)
    expect(page.locator("#trouble")).to_contain_text("Someone else is logged in")
    expect(page.locator("#saving")).to_have_text("6 unsaved")
    assert stored_labels(home) == his

    log_in(other, "ann").close()
    given += label(page, 20)
    wait_until_saved(page)
    assert stored_labels(home) == his + given
    hers = page.request.get("api/v1/projects/streaks/browse?scanner=ann").json()["results"]
    assert {tile["name"] for tile in hers} == {name for name, _ in given}


def test_a_key_held_down_answers_once(page, home):
    first = on_show(page)
    for _ in range(10):
        page.keyboard.down("b")
    page.keyboard.up("b")
    second = on_show(page)
    page.get_by_role("button", name="Fast-moving object").focus()
    for _ in range(10):
        page.keyboard.down("Enter")
    wait_until_saved(page)
    assert stored_labels(home) == [(first, WORDS["b"]), (second, WORDS["k"])]


def test_labels_are_saved_with_browser_storage_full(page, home):
    page.evaluate("""() => {
        for (let size = 1 << 22, key = 0; size; key++) {
            try { localStorage.setItem(key, "x".repeat(size)); } catch { size >>= 1; }
        }
    }""")
    given = label(page, 5)
    wait_until_saved(page)
    assert stored_labels(home) == given


def test_a_picture_that_is_not_on_show_cannot_be_labelled(page, home):
    given = label(page, 1)
    wait_until_saved(page)
    page.route("**/pictures?*", lambda route: route.abort())
    with page.expect_request("**/pictures?*"):
        page.reload()
    page.keyboard.press("k")
    page.unroute_all(behavior="ignoreErrors")
    given += label(page, 1, "b")
    wait_until_saved(page)
    assert stored_labels(home) == given


def test_an_answer_that_another_project_cannot_take_holds_up_no_batch(page, home):
    page.evaluate("""() => localStorage.setItem(
        `skysieve:outbox:${document.body.dataset.author}:1:k`,
        JSON.stringify({ project: "removed", action: { do: "note", item: "1", text: "" } }))""")
    page.get_by_role("link", name="Grid view").click()
    expect(page.locator("#grid .tile img").first).to_be_visible()
    answered = page.locator("#grid .cursor").get_attribute("id")
    page.context.set_offline(True)
    page.keyboard.press("b")
    page.keyboard.press("Enter")
    page.context.set_offline(False)
    expect(page.locator(f"#{answered}")).to_have_count(0, timeout=10_000)
    assert len(stored_labels(home)) == 1
