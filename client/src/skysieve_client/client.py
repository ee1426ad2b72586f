"""The loop from a notebook: arrays in, a campaign, labels, a retrain, and scores or a version out."""

import csv
import io
import json
import tempfile
import time
import zipfile
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path
from typing import Any

from skysieve_client.connection import SkySieveError
from skysieve_client.project import FilePath, Project
from skysieve_client.report import Report

# The server takes a last axis up to this long for an image's planes.
_MAX_PLANES = 8
_TEXT_COLUMNS = ("name", "predicted", "path", "full_name", "label")
_LONGEST_POLL_S = 2


class Client(Project):
    """One project of a SkySieve site. Each of these waits until the server has done what it asks."""

    def create(self, classes: Sequence[str], *, multiple: bool = False) -> None:
        """Make this client's project, with classes of its own."""
        body = {"name": self.project, "classes": list(classes), "multiple": multiple}
        self._connection.send("POST", "projects", repeatable=False, json=body)

    def upload_arrays(
        self, dataset: str, arrays: Iterable[Any], names: Iterable[str] | None = None
    ) -> Report:
        """Send each array as one image, of rows and columns with its planes first or last.

        Their names end in .npy, and by default count up from 000000.npy. It needs NumPy.
        """
        import numpy as np

        named = (
            ((f"{n:06}", each) for n, each in enumerate(arrays))
            if names is None
            else zip(names, arrays, strict=True)
        )
        with tempfile.TemporaryDirectory() as folder:
            with zipfile.ZipFile(path := Path(folder, "arrays.zip"), "w") as archive:
                for name, array in named:
                    image = np.asarray(array)
                    if image.ndim == 3 and image.shape[0] <= _MAX_PLANES < image.shape[2]:
                        image = np.moveaxis(image, 0, 2)
                    if image.ndim != 2 and (image.ndim != 3 or image.shape[2] > _MAX_PLANES):
                        raise ValueError(
                            f"{name} has the shape {image.shape}; an image has up to {_MAX_PLANES} planes."
                        )
                    with archive.open(f"{name.removesuffix('.npy')}.npy", "w") as file:
                        np.save(file, image, allow_pickle=False)
            return self.upload(dataset, path, folder_labels=False)

    def draw(self, dataset: str, size: int, **options: Any) -> list[dict[str, Any]]:
        """Draw a campaign, and return its items. The options are the endpoint's, such as `find="ring"`."""
        drawn = self.call("POST", "campaigns", body={"datasets": [dataset], "size": size, **options})
        campaign_id = (
            drawn["campaign"]["id"] if drawn["campaign"] else self.wait(drawn["job_id"])["campaign_id"]
        )
        return list(self.each("campaigns", campaign_id, "draws"))

    def label(self, labels: Mapping[str, str | Sequence[str]], dataset: str | None = None) -> dict[str, Any]:
        """Import a class, or a list of classes, for each name. The report lists any rejections."""
        rows = [
            {"name": name, "label": label if isinstance(label, str) else [*label]}
            for name, label in labels.items()
        ]
        return self._send_file(["labels"], "labels", json.dumps(rows).encode(), params={"dataset": dataset})

    def retrain(self, **options: Any) -> dict[str, Any]:
        """Train, and return the new `version`, whether it was `promoted`, and how it compared."""
        return self.wait(self.call("POST", "ensembles", body=options))

    def wait(self, job: str | Mapping[str, Any], timeout_s: float = 24 * 3600) -> dict[str, Any]:
        """Wait for a job or a job's id, and return its result. One that fails raises its reason."""
        job_id, start = job if isinstance(job, str) else job["id"], time.monotonic()
        while (found := self.call("GET", "jobs", job_id))["active"]:
            if (waited := time.monotonic() - start) > timeout_s:
                raise SkySieveError(f"Job {job_id} is still {found['state']}: {found['message']}")
            time.sleep(min(0.1 + waited / 10, _LONGEST_POLL_S))
        if found["state"] != "done":
            raise SkySieveError(found["message"])
        return dict(found["result"] or {})

    def scores(self, dataset: str) -> list[dict[str, Any]]:
        """A row for each of a dataset's items, by the current version. An empty cell is None."""
        rows = csv.DictReader(io.StringIO(self._fetch_scored(dataset, "scores.csv").decode(), newline=""))
        return [{column: _value(column, text) for column, text in row.items()} for row in rows]

    def embeddings(self, dataset: str) -> dict[str, Any]:
        """The arrays `name`, `item_id` and `embedding`, by the current version. It needs NumPy."""
        import numpy as np

        return dict(np.load(io.BytesIO(self._fetch_scored(dataset, "embeddings.npz"))))

    def download_version(self, to: FilePath, version: int | None = None) -> None:
        """Save a version, by default the current one, as a file for `skysieve_ml.load`."""
        version = version or next(
            (each["version"] for each in self.each("ensembles") if each["current"]), None
        )
        if not version:
            raise SkySieveError(f"{self.project} has no version yet.")
        self.download("ensembles", str(version), "version.zip", to=to)

    def import_scores(self, table: FilePath, model: str) -> dict[str, Any]:
        """Make a version from a table of your own model's scores."""
        return self._send_file(
            ["ensembles", "scores"], "scores", Path(table).read_bytes(), data={"model": model}
        )

    def _send_file(self, path: Sequence[str], field: str, content: bytes, **more: Any) -> dict[str, Any]:
        files = {field: (field, content)}
        return dict(
            self._connection.send("POST", self._url(path), repeatable=False, files=files, **more).json()
        )

    def _fetch_scored(self, dataset: str, export: str) -> bytes:
        if self.call("GET", "datasets", dataset)["unscored"]:
            self.wait(self.call("POST", "datasets", dataset, "score"))
        return self._connection.send("GET", self._url(["datasets", dataset, export]), repeatable=True).content


def _value(column: str, text: str) -> str | float | None:
    if column in _TEXT_COLUMNS:
        # The table guards against spreadsheets' formulas with an apostrophe, which is no part of the text.
        return text[1:] if text.startswith("'") and text.lstrip("'").startswith(tuple("=+-@\t\r")) else text
    return json.loads(text) if text else None
