"""A call's future, whose result stays in the cluster until it is asked for."""

import threading
from collections import defaultdict
from collections.abc import Iterable
from concurrent.futures import CancelledError, Future
from typing import TYPE_CHECKING, Any, Generic, TypeVar

from ._pickling import Packed, unpack

if TYPE_CHECKING:
    from ._session import Kept, Session

T = TypeVar("T")


class InCluster:
    """Stands for a result that has not been fetched."""


class CallFuture(Future[T], Generic[T]):
    """The result of `Executor.submit`. As another call's argument, it stands for that result."""

    # The session that has been sent the call, and the call's number there.
    _session: "Session | None" = None
    _number = 0
    _is_claimed = False
    # The result as it left its node, and what keeps its blobs in the cluster.
    _packed: Packed
    _kept: "tuple[Kept, ...]" = ()
    _fetching: threading.Lock

    def result(self, timeout: float | None = None) -> T:
        try:
            if not isinstance(value := super().result(timeout), InCluster):
                return value
            with self._fetching:
                if isinstance(self._result, InCluster):
                    self._result = unpack(self._packed, self._kept[0].session.bridge.read)
            return super().result()
        finally:
            # The traceback of the call's exception would keep this frame, and so the future.
            del self

    def exception(self, timeout: float | None = None) -> BaseException | None:
        """What `result` would raise. To know that, it fetches a result that is in the cluster."""
        if (raised := super().exception(timeout)) is not None:
            return raised
        try:
            self.result()
        except Exception as error:  # noqa: BLE001 - unpickling can raise anything
            return error
        return None

    def cancel(self) -> bool:
        """Returns True if the call will never run. One that has begun is not stopped."""
        cancel_all([self])
        return self.cancelled()

    def _set_packed(self, packed: Packed, kept: "tuple[Kept, ...]") -> None:
        self._packed, self._kept = packed, kept
        value: Any = InCluster()
        if kept:
            self._fetching = threading.Lock()
        else:
            value = unpack(packed, no_blob)
        self.set_result(value)

    def _set_running(self) -> None:
        with self._condition:
            if not self.running() and not self.done():
                self.set_running_or_notify_cancel()

    def _set_cancelled(self) -> None:
        if super().cancel():
            # Only this wakes `wait` and `as_completed`.
            self.set_running_or_notify_cancel()
        else:
            self.set_exception(CancelledError())

    def _claim(self) -> bool:
        """Whoever claims a call that has not been sent is the one to send it, or to settle it."""
        with self._condition:
            is_free, self._is_claimed = not self._is_claimed, True
        return is_free


def no_blob(name: str) -> bytearray:
    raise LookupError(name)


def cancel_all(futures: Iterable[CallFuture[Any]], even_running: bool = False) -> None:
    """Asks the cluster once for all of them."""
    sent: defaultdict[Session, list[int]] = defaultdict(list)
    for future in futures:
        if future._claim():
            future._set_cancelled()
        elif future._session and not future.done() and (even_running or not future.running()):
            sent[future._session].append(future._number)
    for session, numbers in sent.items():
        session.cancel(numbers, even_running)
