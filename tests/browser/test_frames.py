from playwright.sync_api import expect
from tests.frames import ASTEROID, SATELLITE, frame, sky
from tests.support import read_rows, write_files


def test_a_lead_searches_frames_then_uploads_them_and_sees_a_streaks_ends(open_as, tmp_path):
    files = {"a.fits": frame(sky(ASTEROID, stars=60)), "b.fits": frame(sky(SATELLITE), {})}
    paths = sorted(write_files(tmp_path / "frames", files).iterdir())
    page = open_as("lead", "lead")
    page.goto("/projects/streaks/find")
    page.get_by_label("Frames").set_input_files(paths)
    page.get_by_role("button", name="Search").click()
    expect(page.locator("#summary")).to_have_text("2 candidates, 1 of them plausible.", timeout=60_000)
    with page.expect_download() as download:
        page.get_by_role("link", name="Download the table").click()
    assert [row["frame"] for row in read_rows(download.value.path().read_text())] == list(files)

    page.goto("/projects/streaks/datasets")
    page.get_by_label("Dataset").fill("night")
    page.locator("input[name=files]").set_input_files(paths)
    page.get_by_role("button", name="Upload", exact=True).click()
    expect(page.locator("#notes")).to_contain_text("b.fits: The time is left empty", timeout=60_000)

    page.goto("/projects/streaks/items/1")
    marks = page.locator("#stage #ends circle")
    expect(marks).to_have_count(2)
    page.keyboard.press("t")
    expect(marks.first).to_be_visible()
    page.get_by_label("Mark the fitted ends").uncheck()
    expect(marks.first).to_be_hidden()
