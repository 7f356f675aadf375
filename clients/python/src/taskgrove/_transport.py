"""Makes each request of whichever node answers. Every request may be repeated without harm."""

import io
import json
import os
import threading
import time
from collections.abc import Callable, Sequence
from typing import IO, Any, TypeVar

import urllib3
from urllib3 import BaseHTTPResponse

from ._errors import ApiError, Unreachable

T = TypeVar("T")

DEFAULT_PORT = 6788

# A node answers within 5 s, if only to say that it has no master.
PROMPT = urllib3.Timeout(connect=3, read=10)
# For requests that wait for a blob to be copied between nodes.
SLOW = urllib3.Timeout(connect=3, read=600)

# urllib3 gives each write only the time for connecting. So a larger body is written in blocks,
# and each block has this long.
SMALL_BODY_BYTES = 16 << 10
WRITE_SECONDS = 30

# How long a cluster that has answered before may be gone, as when every node restarts.
OUTAGE_SECONDS = 30
PAUSE_SECONDS = 0.2

# Kept open to each node, which takes 256 in all.
CONNECTIONS = 128


def read_json(response: BaseHTTPResponse) -> Any:
    return json.loads(response.data or "null")


class Transport:
    def __init__(
        self, urls: Sequence[str], token: str, ca_file: str | os.PathLike[str] | None
    ) -> None:
        self.urls = list(dict.fromkeys(map(complete, urls)))
        self._authorization = {"Authorization": f"Bearer {token.strip()}"}
        trusted = None if ca_file is None else os.fspath(ca_file)
        self._pool = urllib3.PoolManager(maxsize=CONNECTIONS, retries=False, ca_certs=trusted)
        self._lock = threading.Lock()
        self._has_answered = False

    def learn(self, urls: Sequence[str]) -> None:
        """Adds nodes to turn to, but none that would take the token out of TLS."""
        with self._lock:
            allows_plain = any(url.startswith("http:") for url in self.urls)
            safe = [url for url in urls if allows_plain or url.startswith("https:")]
            self.urls = list(dict.fromkeys(self.urls + safe))

    def json(self, method: str, path: str, **options: Any) -> Any:
        return self.request(method, path, read_json, **options)

    def request(
        self,
        method: str,
        path: str,
        read: Callable[[BaseHTTPResponse], T],
        *,
        body: bytes | IO[bytes] | None = None,
        headers: dict[str, str] | None = None,
        timeout: urllib3.Timeout = PROMPT,
    ) -> T:
        """`read` is called again if a node dies in the middle of its answer."""
        if isinstance(body, bytes) and len(body) > SMALL_BODY_BYTES:
            headers, body = {"Content-Length": str(len(body)), **(headers or {})}, io.BytesIO(body)
        if not isinstance(body, bytes | None):
            timeout = urllib3.Timeout(connect=WRITE_SECONDS, read=timeout.read_timeout)
        troubles: dict[str, object] = {}
        lost_at = None
        while True:
            url = self.urls[0]
            if body is not None and not isinstance(body, bytes):
                body.seek(0)
            try:
                response = self._pool.urlopen(
                    method,
                    f"{url}/api/v1{path}",
                    body=body,
                    headers=self._authorization | (headers or {}),
                    timeout=timeout,
                    preload_content=False,
                )
                # An earlier try may have deleted it, and lost only its answer.
                may_be_gone = method == "DELETE" and bool(troubles)
                return self._take(response, read, may_be_gone)
            except urllib3.exceptions.HTTPError as error:
                troubles[url] = error.__cause__ or error
            except ApiError as error:
                if error.status != 503:
                    raise
                troubles[url] = error
            self._move_on_from(url)
            lost_at = lost_at or time.monotonic()
            if len(troubles) >= len(self.urls):
                if not self._has_answered or time.monotonic() - lost_at > OUTAGE_SECONDS:
                    causes = "".join(f"\n    {url}: {why}" for url, why in troubles.items())
                    raise Unreachable(f"cannot reach the cluster{causes}")
                time.sleep(PAUSE_SECONDS)

    def _take(
        self, response: BaseHTTPResponse, read: Callable[[BaseHTTPResponse], T], may_be_gone: bool
    ) -> T:
        self._has_answered = True
        if response.status < 300 or (response.status == 404 and may_be_gone):
            return read(response)
        if response.headers.get("Content-Type") == "application/problem+json":
            raise ApiError(response.status, read_json(response)["detail"])
        response.close()
        raise ApiError(response.status, f"status {response.status}; is this a Taskgrove node?")

    def _move_on_from(self, url: str) -> None:
        with self._lock:
            if self.urls[0] == url:
                self.urls = [*self.urls[1:], url]


def complete(url: str) -> str:
    """A bare host means plain HTTP, on a node's default port."""
    url = url.strip().rstrip("/").removesuffix("/api/v1")
    if "://" in url:
        return url
    has_port = url.rpartition(":")[2].isdigit()
    return f"http://{url}" if has_port else f"http://{url}:{DEFAULT_PORT}"
