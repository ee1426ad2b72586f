"""Requests with a token, tried again while the server is away."""

import time
from typing import Any

import requests

_TRY_AGAIN = (408, 429, 502, 503, 504)
_TRANSIENT = (requests.ConnectionError, requests.Timeout, requests.exceptions.ChunkedEncodingError)
# To connect or send, and to wait for the answer: the server reads a whole archive before it gives one.
_TIMEOUTS_S = (120, 3600)


class SkySieveError(Exception):
    def __init__(self, message: str, status: int | None = None) -> None:
        super().__init__(message)
        # None if the server never answered.
        self.status = status


class Connection:
    def __init__(self, url: str, token: str, retries: int) -> None:
        self.url, self._retries = url.rstrip("/").removesuffix("/api/v1"), retries
        self._session = requests.Session()
        self._authorization = f"Bearer {token.strip()}"
        self._session.auth = self._sign  # as a plain header, it would lose to an entry in .netrc

    def send(self, method: str, path: str, *, repeatable: bool, **arguments: Any) -> requests.Response:
        for attempt in range(self._retries + 1 if repeatable else 1):
            time.sleep(min(2**attempt / 4, 30) if attempt else 0)
            try:
                response = self._session.request(
                    method,
                    f"{self.url}/api/v1/{path}",
                    timeout=_TIMEOUTS_S,
                    allow_redirects=False,
                    **arguments,
                )
            except requests.RequestException as error:
                failure = SkySieveError(f"{self.url} cannot be reached: {error}")
                if isinstance(error, _TRANSIENT) and not isinstance(error, requests.exceptions.SSLError):
                    continue
                break
            if response.status_code < 300:
                return response
            failure = SkySieveError(_message(response), response.status_code)
            if response.status_code not in _TRY_AGAIN:
                break
        raise failure

    def close(self) -> None:
        self._session.close()

    def _sign(self, request: requests.PreparedRequest) -> requests.PreparedRequest:
        request.headers["Authorization"] = self._authorization
        return request


def _message(response: requests.Response) -> str:
    if response.headers.get("Content-Type") == "application/json" and "message" in response.json():
        return str(response.json()["message"])
    moved = f", pointing to {response.headers['Location']}" if response.is_redirect else ""
    return f"{response.url} answered {response.status_code} {response.reason}{moved}."
