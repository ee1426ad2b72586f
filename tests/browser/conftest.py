import shutil
import threading
from types import SimpleNamespace

import pytest
from playwright.sync_api import expect, sync_playwright
from tests.scanning import FIRST_EXPOSURE, cutout_name, upload
from tests.support import PASSWORD, STREAKS_API, needed
from werkzeug.exceptions import NotFound
from werkzeug.middleware.dispatcher import DispatcherMiddleware
from werkzeug.serving import make_server

expect.set_options(timeout=30_000)


@pytest.fixture(scope="package")
def browser():
    chromium = needed(shutil.which("chromium"), "chromium is not on PATH")
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=chromium)


@pytest.fixture
def site(server):
    """What the browser visits. A test that needs no worker overrides it with `site_in_process`."""
    return server


@pytest.fixture
def site_in_process(app):
    """It starts in no time, and serves under a sub-path, which every page must bear."""
    running = make_server("127.0.0.1", 0, DispatcherMiddleware(NotFound(), {"/sub/path": app}), threaded=True)
    threading.Thread(target=running.serve_forever, args=[0.05]).start()
    yield SimpleNamespace(url=f"http://127.0.0.1:{running.server_port}/sub/path")
    running.shutdown()


@pytest.fixture
def log_in(site):
    def fill_in(page, name):
        page.goto(f"{site.url}/login")
        page.get_by_label("Username").fill(name)
        page.get_by_label("Password").fill(PASSWORD)
        page.get_by_role("button", name="Log in").click()
        page.get_by_role("button", name="Log out").wait_for()
        return page

    return fill_in


@pytest.fixture
def open_as(browser, site, add_user, log_in):
    """Logs a new user in, in a browser profile of their own.

    A script error, a breach of the content security policy or a request to anywhere else fails the test.
    """
    contexts, errors = [], []

    def open_profile(name, role, **options):
        add_user(name, role)
        options = {"base_url": f"{site.url}/", "viewport": {"width": 1366, "height": 768}, **options}
        contexts.append(context := browser.new_context(**options))
        context.on("weberror", lambda error: errors.append(error.error))
        context.on(
            "console", lambda line: "Content Security Policy" in line.text and errors.append(line.text)
        )
        context.on(
            "request", lambda sent: sent.url.startswith((site.url, "blob:")) or errors.append(sent.url)
        )
        return log_in(context.new_page(), name)

    yield open_profile
    for context in contexts:
        context.close()
    assert not errors


@pytest.fixture
def boss(api):
    """A lead's API client."""
    return api("boss", "lead")


@pytest.fixture
def campaign(boss):
    """Uploads small cutouts, four to an exposure, and draws them all."""

    def draw(size, **options):
        upload(boss, "night", [cutout_name(number, FIRST_EXPOSURE + number // 4) for number in range(size)])
        drawn = boss.post(f"{STREAKS_API}/campaigns", json={"datasets": ["night"], "size": size, **options})
        assert drawn.json["campaign"]["size"] == size

    return draw
