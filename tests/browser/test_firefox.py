import shutil
import threading
from itertools import cycle

from flask import abort, request
from tests.browser.firefox import firefox
from tests.browser.scanner import WORDS
from tests.scanning import stored_labels
from tests.support import PASSWORD, needed, wait_for


def test_two_tabs_share_an_outbox_which_outlives_the_one_that_is_closed(
    app, site_in_process, campaign, add_user, home, tmp_path
):
    program = needed(shutil.which("firefox-esr"), "firefox-esr is not on PATH")
    outage, url, given, keys = threading.Event(), site_in_process.url, [], cycle("kdlb")
    app.before_request(lambda: abort(503) if outage.is_set() and request.path.endswith("/actions") else None)
    campaign(30)
    add_user("ann", "scanner")

    with firefox(program, tmp_path / "profile") as browser:

        def unanswered_on_show():
            name = browser.run("return document.getElementById('cutout')?.dataset.name")
            return name not in dict(given) and name

        def label(count):
            for _, key in zip(range(count), keys, strict=False):
                given.append((wait_for(unanswered_on_show, 30), WORDS[key]))
                browser.type(key)

        first = browser.open_tab(f"{url}/login")
        browser.run("document.querySelector('[name=username]').value = 'ann'")
        browser.run(f"document.querySelector('[name=password]').value = {PASSWORD!r}")
        browser.run("document.querySelector('[name=password]').form.requestSubmit()")
        wait_for(lambda: "/login" not in browser.send("GetCurrentURL")["value"], 30)
        browser.send("Navigate", url=f"{url}/label")
        second = browser.open_tab(f"{url}/label")
        outage.set()
        for tab in (first, second, first, second):
            browser.switch_to(tab)
            wait_for(lambda: not given or browser.text_of("#saving") == f"{len(given)} unsaved", 30)
            label(3)
        browser.switch_to(first)
        wait_for(lambda: browser.text_of("#saving") == "12 unsaved", 30)
        browser.switch_to(second)
        browser.send("CloseWindow")
        browser.switch_to(first)
        assert stored_labels(home) == []
        outage.clear()
        wait_for(lambda: browser.text_of("#saving") == "All saved", 30)
    assert stored_labels(home) == given
