"""A scanner at the keyboard."""

from itertools import cycle

from playwright.sync_api import expect

from skysieve.streaks.questions import STREAKS

WORDS = {choice.key: set(choice.words) for choice in STREAKS.choices}


def on_show(page):
    return page.locator("#cutout").get_attribute("data-name")


def label(page, count, keys="kdlb"):
    """Answer the next items, and return what `stored_labels` should then hold."""
    given = []
    for _, key in zip(range(count), cycle(keys)):
        given.append((on_show(page), WORDS[key]))
        page.keyboard.press(key)
    return given


def open_leads_page(page, name):
    page.locator(".for-leads > summary").click()
    page.locator(".for-leads").get_by_role("link", name=name, exact=True).click()


def wait_until_saved(page):
    expect(page.locator("#saving")).to_have_text("All saved")
