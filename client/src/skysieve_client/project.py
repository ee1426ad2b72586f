import json
from collections.abc import Callable, Iterable, Iterator, Mapping
from concurrent.futures import ThreadPoolExecutor
from os import PathLike
from pathlib import Path
from typing import Any, TypeVar
from urllib.parse import quote

import requests

from skysieve_client.batches import Body, find_parts, folders_of, in_batches
from skysieve_client.connection import Connection, SkySieveError
from skysieve_client.journal import Journal, fingerprint
from skysieve_client.report import Report

FilePath = str | PathLike[str]
# Called with the bytes sent so far, and the bytes in all.
Progress = Callable[[int, int], None]
_Self = TypeVar("_Self", bound="Project")


class Project:
    """Calls, downloads and uploads. `path` arguments are the parts of a URL below the project's."""

    def __init__(self, url: str, token: str, project: str = "streaks", *, retries: int = 8) -> None:
        self.project = project
        self._connection = Connection(url, token, retries)

    def __enter__(self: _Self) -> _Self:
        return self

    def __exit__(self, *_error: object) -> None:
        self._connection.close()

    def call(self, method: str, *path: str, body: object = None, **query: str | int) -> Any:
        """Any endpoint of the project, such as `call("POST", "ensembles", body={})`."""
        repeatable = method in ("GET", "PUT")
        response = self._connection.send(
            method, self._url(path), repeatable=repeatable, json=body, params=query
        )
        return response.json() if response.content else None

    def each(self, *path: str, **query: str | int) -> Iterator[dict[str, Any]]:
        """Everything in a list, from any `cursor` on. Of the feed, it is what has been found so far."""
        cursor = str(query.get("cursor", 0))
        while cursor:
            page = self.call("GET", *path, **{"limit": 1000, **query, "cursor": cursor})
            yield from page["results"]
            # The feed always gives a cursor, which stops moving when there is nothing new.
            cursor = "" if page["next_cursor"] == cursor else page["next_cursor"]

    def download(self, *path: str, to: FilePath, **query: str | int) -> None:
        """Save an export. The file appears only once it is complete."""
        partial = Path(f"{Path(to)}.partial")
        response = self._connection.send("GET", self._url(path), repeatable=True, params=query, stream=True)
        try:
            with response, partial.open("wb") as file:
                file.writelines(response.iter_content(1 << 20))
            partial.replace(to)
        except requests.RequestException as error:
            raise SkySieveError(f"The download broke off: {error}") from error
        finally:
            partial.unlink(missing_ok=True)

    def upload(
        self,
        dataset: str,
        paths: FilePath | Iterable[FilePath] = (),
        *,
        labels: FilePath | None = None,
        mapping: Mapping[str, str] | None = None,
        folder_labels: bool | None = None,
        dry_run: bool = False,
        batch_size: int = 5000,
        progress: Progress = lambda _sent, _total: None,
    ) -> Report:
        """Send files, folders and archives, then their labels. After an interruption, it resumes."""
        sources = [Path(path) for path in ([paths] if isinstance(paths, str | PathLike) else paths)]
        self.call("GET", "imports", limit=1)  # a wrong token or role is refused before anything is sent
        parts, unreadable = find_parts(sources, Path(labels) if labels else None)
        report = Report(rejected=len(unreadable), rejections=unreadable)
        url = self._url(["datasets", dataset, "items"])
        fields = {"mapping": dict(mapping or {}), "folder_labels": folder_labels, "dry_run": dry_run}
        state = fingerprint(self._connection.url, url, fields, [path.resolve() for path in sources])
        journal = self._open_journal(state)
        texts = {name: json.dumps(value) for name, value in fields.items() if value is not None}
        texts |= {"key": journal.key, "folders": "\n".join(folders_of(parts))}

        total, sent, unsent = sum(part.size for part in parts), 0, []
        # A dry run stores nothing for a later request to find, so it is one request.
        for batch in [parts] if dry_run else in_batches(parts, batch_size):
            state = fingerprint(state, batch)
            if answer := journal.answers.get(state):
                report.add(answer)
                sent += sum(part.size for part in batch)
            else:
                unsent.append((state, batch))
        for state, body in _one_ahead((state, Body(texts, batch)) for state, batch in unsent):
            body.on_sent = lambda more: progress(sent + more, total)  # noqa: B023
            headers = {"Content-Type": body.content_type}
            answer = self._connection.send("POST", url, repeatable=True, data=body, headers=headers).json()
            journal.note(state, answer)
            report.add(answer)
            sent += body.file_bytes
        journal.forget()
        return report

    def _open_journal(self, upload: str) -> Journal:
        """What an earlier run confirmed counts only while its import still stands."""
        journal = Journal(upload)
        for import_id in {answer.get("import_id") for answer in journal.answers.values()} - {None}:
            try:
                found = self.call("GET", "imports", str(import_id))
                if found["withdrawn_at"] or found["key"] != journal.key:
                    journal.forget()
            except SkySieveError as error:
                if error.status != 404:
                    raise
                journal.forget()
        journal.note("begun", None)
        return journal

    def _url(self, path: Iterable[str]) -> str:
        return "/".join(quote(part, safe="") for part in ("projects", self.project, *path))


def _one_ahead(bodies: Iterator[tuple[str, Body]]) -> Iterator[tuple[str, Body]]:
    """The next batch's files are read while the server stores this one's."""
    with ThreadPoolExecutor(1) as thread:
        coming = thread.submit(next, bodies, None)
        while ready := coming.result():
            coming = thread.submit(next, bodies, None)
            yield ready
