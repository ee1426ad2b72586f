import shutil

import pytest
from playwright.sync_api import expect, sync_playwright
from tests.support import PASSWORD, needed

expect.set_options(timeout=30_000)


@pytest.fixture(scope="package")
def browser():
    chromium = needed(shutil.which("chromium"), "chromium is not on PATH")
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=chromium)


@pytest.fixture
def open_as(browser, server, add_user):
    """Logs a new user in, in a browser profile of their own. A script error fails the test."""
    contexts, errors = [], []

    def log_in(name, role):
        add_user(name, role)
        contexts.append(browser.new_context(base_url=server.url, viewport={"width": 1366, "height": 768}))
        contexts[-1].on("weberror", lambda error: errors.append(error.error))
        page = contexts[-1].new_page()
        page.goto("/login")
        page.get_by_label("Username").fill(name)
        page.get_by_label("Password").fill(PASSWORD)
        page.get_by_role("button", name="Log in").click()
        page.get_by_role("button", name="Log out").wait_for()
        return page

    yield log_in
    for context in contexts:
        context.close()
    assert not errors
