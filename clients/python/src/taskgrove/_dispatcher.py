"""What an executor and its `with_options` share: it sends each call to its job, once its futures are done."""

import atexit
import os
import pickle
import sys
import threading
import weakref
from collections import deque
from collections.abc import Sequence
from concurrent.futures import Future, wait
from typing import Any, NamedTuple

from ._archive import VERSION, make_archive
from ._arguments import Functions, Needs, Seen, Uploads, pickle_call, tag_of
from ._bridge import Bridge
from ._calls import CallFuture, cancel_all
from ._errors import ExecutorBroken, TaskgroveError
from ._functions import name_of
from ._modules import OwnModules
from ._pickling import INLINE_BYTES, Packed, Pickled
from ._session import Kept, Session

# A job numbers its calls in 32 bits, and some may be waiting for their futures when it is retired.
SESSION_CALLS = 1 << 31

# The names of a call's blobs must fit one message.
CALL_BLOBS = 10_000


class Options(NamedTuple):
    """Calls with equal options are tasks of one job."""

    cores: int
    memory: str | None
    gpus: int
    retries: int
    timeout: str | None
    priority: int


class Call:
    """A call that has been pickled, and has yet to be sent."""

    __slots__ = ("dependencies", "function", "future", "kept", "packed", "session", "tag", "unmet")

    def __init__(self, future: CallFuture[Any], session: Session) -> None:
        self.future, self.session = future, session
        # The function's pickle, if that is not in `packed`.
        self.function: bytes | None = None
        self.tag = 0
        self.kept: list[Kept] = []
        self.packed: Packed
        self.dependencies: Sequence[CallFuture[Any] | Packed] = ()
        self.unmet: set[CallFuture[Any]] = set()


class Dispatcher:
    def __init__(
        self,
        bridge: Bridge,
        requirements: list[str] | None,
        variables: dict[str, str],
    ) -> None:
        self.bridge = bridge
        # Each unfinished future, with the executor that has made it.
        self.unfinished: dict[CallFuture[Any], object] = {}
        # Set when no more calls will come. Each job then ends once it has no call and no value.
        self.is_shut_down = False
        self._environment = {
            "executable": sys.executable,
            "version": VERSION,
            "requirements": requirements,
        }
        self._variables = variables
        self._functions, self._modules, self._uploads = Functions(), OwnModules(), Uploads()
        self._lock = threading.RLock()
        self._sessions: list[Session] = []
        # The jobs that take new calls, and the modules and the folder that they were started with.
        self._current: dict[Options, Session] = {}
        self._code: object = None
        self._released = threading.local()
        ALIVE.add(self)

    def submit(
        self,
        owner: object,
        options: Options,
        function: Any,
        args: Sequence[object],
        kwargs: dict[str, object],
        seen: Seen | None = None,
    ) -> CallFuture[Any]:
        future: CallFuture[Any] = CallFuture()
        try:
            described = self._functions.describe(function)
            file, needs = pickle_call(None if described.reusable else function, args, kwargs)
        except Exception as error:  # noqa: BLE001 - as in `concurrent.futures`, the future raises it
            future._claim()
            future.set_exception(error)
            return future
        needs.modules |= described.modules
        call = self._begin(future, options, described.name, needs)
        try:
            call.function = described.reusable
            call.tag = tag_of(described.name, frozenset(needs.modules))
            self._pack(call, file, needs, seen)
            self.unfinished[future] = owner
            future.add_done_callback(self._forget)
            self._await_dependencies(call)
        except BaseException:
            # As after Ctrl-C, nobody gets the future, so nothing may wait for it.
            call.session.unsent.discard(call)
            self._forget(future)
            cancel_all([future], even_running=True)
            raise
        return future

    def put(self, options: Options, value: object) -> CallFuture[Any]:
        future: CallFuture[Any] = CallFuture()
        file = (needs := Needs()).pickle(value)
        if needs.dependencies:
            raise TypeError("a value that is put may hold no future; pass that to the call itself")
        call = self._begin(future, options, name_of(value), needs)
        try:
            future._claim()
            future._set_packed(
                file.pack(self._uploads.store(call.session, call.kept)), tuple(call.kept)
            )
        finally:
            call.session.unsent.discard(call)
        return future

    def is_in_callback(self) -> bool:
        """Whether this thread is one that settles futures, and so must not wait for any."""
        return any(it.thread is threading.current_thread() for it in self._sessions)

    def is_broken(self) -> bool:
        return any(session.failure for session in list(self._current.values()))

    def _forget(self, future: Any) -> None:
        self.unfinished.pop(future, None)

    def _begin(self, future: CallFuture[Any], options: Options, name: str, needs: Needs) -> Call:
        """A change to the caller's modules starts new jobs, so that no interpreter has stale ones."""
        with self._lock:
            if self.is_shut_down:
                raise RuntimeError("cannot schedule new futures after shutdown")
            self._modules.update(needs.modules)
            if self._code != (code := (self._modules.version, os.getcwd())):
                self._current, self._code = {}, code
            session = self._current.get(options)
            if session is None or session.count >= SESSION_CALLS:
                session = self._current[options] = self._open(options, name)
            if session.failure:
                raise ExecutorBroken(session.failure)
            session.unsent.add(call := Call(future, session))
        return call

    def _open(self, options: Options, name: str) -> Session:
        script = os.path.basename(getattr(sys.modules["__main__"], "__file__", None) or "Python")
        job: dict[str, object] = {
            "title": f"{script}: {name}".encode(errors="replace").decode(),
            "environment": self._environment,
            "options": options._asdict(),
        }
        archive = make_archive(self._modules, self._variables, self.bridge.is_local)
        self._sessions.append(Session(self.bridge, job, archive, self._on_news))
        return self._sessions[-1]

    def _pack(self, call: Call, file: Pickled, needs: Needs, seen: Seen | None) -> None:
        store = self._uploads.store(call.session, call.kept, seen)
        call.packed = file.pack(store)
        if needs.dependencies:
            call.dependencies = [
                it.pack(store) if isinstance(it, Pickled) else it for it in needs.dependencies
            ]
            call.unmet = {it for it in call.dependencies if isinstance(it, CallFuture)}

    def _await_dependencies(self, call: Call) -> None:
        if not call.unmet:
            return self._send(call)
        # A future keeps its callbacks, and must not keep the results of the calls that used it.
        waiting = [call]

        def on_done(done: Any) -> None:
            with self._lock:
                if not waiting:
                    return
                waiting[0].unmet.discard(done)
                if (
                    waiting[0].unmet
                    and not done.cancelled()
                    and Future.exception(done) is None
                    and done is not waiting[0].future
                ):
                    return
                ready = waiting.pop()
            self._release(ready)

        for future in [call.future, *call.unmet]:
            future.add_done_callback(on_done)

    def _release(self, call: Call) -> None:
        """A failure runs down a chain of calls, which may be longer than the stack is deep."""
        queue: deque[Call] = vars(self._released).setdefault("queue", deque())
        queue.append(call)
        if vars(self._released).get("is_sending"):
            return
        try:
            self._released.is_sending = True
            while queue:
                self._send(queue.popleft())
        finally:
            self._released.is_sending = False

    def _send(self, call: Call) -> None:
        future = call.future
        try:
            if not future._claim():
                return
            for it in call.dependencies:
                if isinstance(it, CallFuture) and it.done():
                    if it.cancelled():
                        return future._set_cancelled()
                    if (error := Future.exception(it)) is not None:
                        return future.set_exception(error)
            call.session.send(future, call.tag, self._input(call), call.kept)
        except Exception as error:  # noqa: BLE001 - the future raises it
            future.set_exception(error)
        except BaseException:
            if not future._session and not future.done():
                future._set_cancelled()
            raise
        finally:
            call.session.unsent.discard(call)

    def _input(self, call: Call) -> Packed:
        values = [tuple(self._value(call, it)) for it in call.dependencies]
        data = pickle.dumps((call.function, tuple(call.packed), values), 5)
        whole = Packed(data)
        if len(data) > 2 * INLINE_BYTES:
            (file := Pickled()).write(data)
            whole = file.pack(self._uploads.store(call.session, call.kept))
        if not call.kept:
            return whole
        blobs = list(
            dict.fromkeys([*whole.blobs, *(blob for it in call.kept for blob in it.blobs)])
        )
        if len(blobs) > CALL_BLOBS:
            raise TaskgroveError(
                f"a call may have {CALL_BLOBS} large arguments; combine them in steps"
            )
        return Packed(whole.data, blobs)

    def _value(self, call: Call, dependency: CallFuture[Any] | Packed) -> Packed:
        if isinstance(dependency, Packed):
            return dependency
        if all(it.session.bridge is self.bridge for it in dependency._kept):
            call.kept += dependency._kept
            return dependency._packed
        # Another executor may have another cluster.
        return (
            Needs().pickle(dependency.result()).pack(self._uploads.store(call.session, call.kept))
        )

    def _on_news(self) -> None:
        """Frees the values that are unwanted, and ends the jobs that are no longer needed."""
        # Another thread may hold the lock for as long as it takes to start a job.
        if self._lock.acquire(blocking=False):
            try:
                self._tidy()
            finally:
                self._lock.release()

    def _tidy(self) -> list[Session]:
        if self.is_shut_down:
            self._current = {}
            self._uploads.forget()
        needed = set(self._current.values())
        ending = [
            it for it in self._sessions if it.is_idle() and it not in needed and not it.failure
        ]
        for session in ending:
            session.close()
        self._sessions = [it for it in self._sessions if not it.failure]
        if self.is_shut_down and not self._sessions:
            self.bridge.close()
        return ending

    def close(self) -> None:
        """Ends each job that has no call and no value, and then the process if none is left."""
        with self._lock:
            self.is_shut_down = True
            ending = self._tidy()
        for session in ending:
            if session.thread is not threading.current_thread():
                session.thread.join()
        with self._lock:
            self._tidy()

    def end_with_program(self) -> None:
        """As in `concurrent.futures`, calls are waited for. Ctrl-C stops them."""
        self.is_shut_down = True
        try:
            if not isinstance(getattr(sys, "last_value", None), KeyboardInterrupt):
                wait(list(self.unfinished))
        finally:
            if not self.unfinished:
                for session in self._sessions:
                    session.kept.clear()
                self.close()
            self.bridge.close()


ALIVE: "weakref.WeakSet[Dispatcher]" = weakref.WeakSet()


@atexit.register
def end_all() -> None:
    for dispatcher in list(ALIVE):
        if not dispatcher.bridge.is_inherited:
            dispatcher.end_with_program()
