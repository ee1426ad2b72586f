"""Drawing a campaign and loading the dashboard at 10^6 items.

python -m benchmarks.workbench prepare FOLDER
python -m benchmarks.console FOLDER
"""

import re
import shutil
import statistics
import sys
import tempfile
import time
from collections.abc import Callable
from pathlib import Path

from benchmarks.workbench import PASSWORD

from skysieve.installation import open_home
from skysieve.settings import Settings
from skysieve.web.app import create_app

PROJECT = "/projects/streaks"


def report(what: str, target_s: float, request: Callable[[], int]) -> None:
    times = []
    for _ in range(5):
        start = time.perf_counter()
        assert request() < 400
        times.append(time.perf_counter() - start)
    median = statistics.median(times)
    print(f"{what}: first {times[0]:.3f} s, median {median:.3f} s, {median / target_s:.2f} x the target")


def main(folder: Path) -> None:
    with tempfile.TemporaryDirectory() as scratch:
        shutil.copytree(folder / "prepared", scratch, dirs_exist_ok=True)
        lead = create_app(open_home(Settings(home=Path(scratch), database_url=None))).test_client()
        lead.post("/login", json={"username": "lead", "password": PASSWORD})
        headers = {
            "X-CSRFToken": re.findall(r'name="csrf-token" content="(.+?)"', lead.get("/account").text)[0]
        }
        body = {"datasets": ["nights"], "size": 1000}
        report(
            "draw 1,000",
            2,
            lambda: lead.post(f"/api/v1{PROJECT}/campaigns", json=body, headers=headers).status_code,
        )
        for page in (
            "dashboard",
            "dashboard/nights/nights",
            "dashboard/bands?datasets=nights",
            "datasets",
            "campaigns",
            "ensembles",
        ):
            report(page, 0.2, lambda page=page: lead.get(f"{PROJECT}/{page}").status_code)


if __name__ == "__main__":
    main(Path(sys.argv[1]))
