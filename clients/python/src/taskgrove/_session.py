"""One job of an executor: the calls that it has been sent, and the thread that hears how they end."""

import contextlib
import json
import sys
import threading
import warnings
from collections import deque
from collections.abc import Callable, Sequence
from typing import Any

from . import _exceptions
from ._bridge import Bridge
from ._calls import CallFuture
from ._errors import CallFailed, ExecutorBroken, TaskgroveError
from ._pickling import Chunks, Packed, unpack

# How a connection fails once the `taskgrove` process has ended.
GONE = (EOFError, OSError, ValueError)


class Kept:
    """The cluster keeps some blobs for as long as this lives."""

    __slots__ = ("__weakref__", "blobs", "number", "session")

    def __init__(self, session: "Session", number: int, blobs: Sequence[str]) -> None:
        self.session, self.number, self.blobs = session, number, blobs
        session.kept.add(number)

    def __del__(self) -> None:
        # This may run in any thread, and while that holds any lock.
        self.session.unwanted.append(self.number)


class Session:
    def __init__(
        self, bridge: Bridge, job: dict[str, object], archive: bytes, on_news: Callable[[], None]
    ) -> None:
        self.bridge = bridge
        self.count = 0
        self.kept: set[int] = set()
        self.unwanted: deque[int] = deque()
        self.failure: str | None = None
        # The calls that have been given this job, and have yet to be sent.
        self.unsent: set[object] = set()
        # Whoever takes a call out of here settles its future. Each is with what its input needs.
        self._calls: dict[int, tuple[CallFuture[Any], object]] = {}
        self._lock = threading.Lock()
        self._warned: set[str] = set()
        self._connection = bridge.connect()
        try:
            self._job: int = self._connection.ask({"open": job}, archive)
        except BaseException:
            self._connection.close()
            raise
        self.thread = threading.Thread(
            target=self._listen, args=[on_news], name="taskgrove", daemon=True
        )
        self.thread.start()

    def send(self, future: CallFuture[Any], function: int, call: Packed, needs: object) -> None:
        blobs = json.dumps(call.blobs).encode() if call.blobs else b"[]"
        with self._lock:
            if self.failure:
                raise ExecutorBroken(self.failure)
            number = self._next_number()
            self._calls[number] = future, needs
            future._number, future._session = number, self
            # If this fails, so does the listener, which then fails every call.
            with contextlib.suppress(*GONE):
                self._connection.send_json(
                    b'{"call":[%d,%d,%s]}' % (number, function, blobs), call.data
                )

    def keep(self, chunks: Chunks) -> Kept:
        """Returns once the cluster has a blob of these bytes."""
        with self._lock:
            kept = Kept(self, self._next_number(), ())
        kept.blobs = self.bridge.ask(
            {"keep": [self._job, kept.number, [self.bridge.write(chunks)]]}
        )
        return kept

    def cancel(self, numbers: list[int], even_running: bool) -> None:
        if self.bridge.is_inherited:
            return
        if not even_running:
            try:
                numbers = self.bridge.ask({"withdraw": [self._job, numbers]})
            except (TaskgroveError, *GONE):
                return
        calls = [call for number in numbers if (call := self._calls.pop(number, None))]
        if even_running:
            self._tell({"free": numbers})
        for future, _ in calls:
            future._set_cancelled()

    def is_idle(self) -> bool:
        """Whether it has no call and no value."""
        if self.unwanted:
            with self._lock:
                numbers = [self.unwanted.popleft() for _ in range(len(self.unwanted))]
            self.kept.difference_update(numbers)
            self._tell({"free": numbers})
        return not (self.unsent or self._calls or self.kept)

    def close(self) -> None:
        """The thread ends once the job has."""
        self._tell("close")

    def _next_number(self) -> int:
        self.count += 1
        return self.count - 1

    def _tell(self, order: object) -> None:
        with self._lock, contextlib.suppress(*GONE):
            self._connection.send(order)

    def _listen(self, on_news: Callable[[], None]) -> None:
        failure = "its `taskgrove` process has ended"
        try:
            while True:
                self._hear(*self._connection.answer())
                on_news()
        except TaskgroveError as error:
            failure = str(error)
        except GONE:
            pass
        finally:
            with self._lock:
                self.failure = failure
                self._connection.close()
            for number in list(self._calls):
                if call := self._calls.pop(number, None):
                    call[0].set_exception(ExecutorBroken(failure))
            on_news()

    def _hear(self, news: list[dict[str, Any]], tail: bytes) -> None:
        start = 0
        for item in news:
            if ended := item.get("ended"):
                number, ending, length, blobs = ended
                self._on_ended(number, ending, Packed(tail[start : start + length], blobs))
                start += length
            elif printed := item.get("printed"):
                is_error, length = printed
                show(tail[start : start + length], sys.stderr if is_error else sys.stdout)
                start += length
            elif "running" in item:
                for call in filter(None, map(self._calls.get, item["running"])):
                    call[0]._set_running()
            elif item["warning"] not in self._warned:
                self._warned.add(item["warning"])
                warn(item["warning"])

    def _on_ended(self, number: int, ending: str, packed: Packed) -> None:
        kept = (Kept(self, number, packed.blobs),) if packed.blobs else ()
        if not (call := self._calls.pop(number, None)):
            return
        future = call[0]
        try:
            if ending == "returned":
                future._set_packed(packed, kept)
            elif ending == "raised":
                future.set_exception(_exceptions.restore(unpack(packed, self.bridge.read)))
            else:
                future.set_exception(CallFailed(packed.data.decode()))
        except Exception as error:  # noqa: BLE001 - unpickling can raise anything
            if not future.done():
                future.set_exception(error)


def show(printed: bytes, stream: Any) -> None:
    """A stream that is closed, or lacks a character, costs no call its result."""
    with contextlib.suppress(AttributeError, OSError, ValueError):
        encoding = getattr(stream, "encoding", None) or "utf-8"
        stream.write(printed.decode(errors="replace").encode(encoding, "replace").decode(encoding))
        stream.flush()


def warn(text: str) -> None:
    """This thread has nobody to raise to, if warnings are errors."""
    try:
        warnings.warn_explicit(text, RuntimeWarning, "taskgrove", 0)
    except RuntimeWarning:
        show(f"taskgrove: {text}\n".encode(), sys.stderr)
