"""Jobs as `concurrent.futures.Future`s, which a few threads watch in turn."""

import threading
from collections import deque
from concurrent.futures import Future
from typing import TYPE_CHECKING, Any

from ._errors import JobCancelled

if TYPE_CHECKING:
    from ._cluster import Cluster

WATCHERS = 16


class JobFuture(Future[Any]):
    """A job's result. It works with `as_completed`, `wait` and `asyncio.wrap_future`."""

    def __init__(self, cluster: "Cluster", job: str) -> None:
        super().__init__()
        self.id = job
        self._cluster = cluster
        self._settling = threading.RLock()

    def cancel(self) -> bool:
        """Stops the job on the cluster. It returns False if the job had already ended."""
        if not self.done() and self._cluster.cancel(self.id)["state"] == "cancelled":
            self._settle(None, JobCancelled())
        return self.cancelled()

    def _poll(self) -> None:
        try:
            if outcome := self._cluster._poll(self.id, lambda _: None):
                self._settle(outcome[0], None)
        except Exception as error:  # noqa: BLE001 - the future raises it
            self._settle(None, error)

    def _settle(self, result: Any, error: Exception | None) -> None:
        with self._settling:
            if self.done():
                return
            if isinstance(error, JobCancelled):
                super().cancel()
                # Only this wakes `wait` and `as_completed`.
                self.set_running_or_notify_cancel()
            elif error is not None:
                self.set_exception(error)
            else:
                self.set_result(result)


class Watchers:
    """The threads are daemons, so that a program can end and leave its jobs running."""

    def __init__(self) -> None:
        self._queue: deque[JobFuture] = deque()
        self._threads = 0
        self._lock = threading.Lock()

    def add(self, future: JobFuture) -> None:
        with self._lock:
            self._queue.append(future)
            if self._threads < WATCHERS:
                self._threads += 1
                threading.Thread(target=self._watch, name="taskgrove", daemon=True).start()

    def _watch(self) -> None:
        future = None
        while future := self._next_after(future):
            future._poll()

    def _next_after(self, last: JobFuture | None) -> JobFuture | None:
        with self._lock:
            if last is not None and not last.done():
                self._queue.append(last)
            if self._queue:
                return self._queue.popleft()
            self._threads -= 1
            return None
