"""What the server has confirmed of an unfinished upload, so that running it again resumes it."""

import hashlib
import json
import os
import uuid
from contextlib import suppress
from pathlib import Path
from typing import Any


def fingerprint(*things: object) -> str:
    return hashlib.sha256(repr(things).encode()).hexdigest()[:32]


class Journal:
    """It only saves time, since sending again is safe. So a journal that cannot be kept is no error."""

    def __init__(self, upload: str) -> None:
        cache = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache")
        self._path = cache / "skysieve" / f"upload-{upload}.jsonl"
        # The key makes the requests one import on the server.
        self.key = uuid.uuid4().hex
        # A batch's fingerprint -> the server's answer.
        self.answers: dict[str, dict[str, Any]] = {}
        with suppress(OSError, ValueError), self._path.open() as lines:
            for line in lines:
                self.key, batch, answer = json.loads(line)
                self.answers[batch] = answer

    def note(self, batch: str, answer: dict[str, Any] | None) -> None:
        with suppress(OSError):
            self._path.parent.mkdir(parents=True, exist_ok=True)
            with self._path.open("a") as lines:
                print(json.dumps([self.key, batch, answer or {}]), file=lines)

    def forget(self) -> None:
        self.key, self.answers = uuid.uuid4().hex, {}
        with suppress(OSError):
            self._path.unlink()
