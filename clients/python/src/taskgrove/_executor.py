"""Python functions on a cluster, behind the standard library's interface."""

import collections
import concurrent.futures
import copy
import itertools
import operator
import os
import time
import weakref
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from types import TracebackType
from typing import Any, TypeVar

from ._arguments import Seen
from ._bridge import Bridge
from ._calls import CallFuture, cancel_all
from ._command import Command, File
from ._dispatcher import Dispatcher, Options
from ._requirements import Requirements, read_requirements

T = TypeVar("T")

# Of one node.
MOST_CORES = 1024

# Taking items from these runs none of the caller's code, which could change an array in between.
PLAIN_ITERABLES = (list, tuple, range, itertools.repeat)


class Executor(concurrent.futures.Executor):
    """Runs functions on the cluster that the `taskgrove` command would use, or else on this machine.

    `max_workers` caps the calls that run at once. Each call has `cores`, `gpus` and any `memory`,
    such as "4G", to itself. One that fails is run again up to `retries` times, and one that takes
    over `timeout` seconds is stopped. Calls of higher `priority` go first.

    With `requirements`, a list of packages or a file, nodes build an environment that has them. By
    default they are those of the script's PEP 723 header, if it has one. `env` sets variables.

    `peers` names a peers file, and `local=True` uses no cluster. A `url` and a `token` of the role
    `programs` stand in for the cluster key, and `ca_file` names the certificates to trust.
    """

    def __init__(
        self,
        max_workers: int | None = None,
        *,
        cores: int = 1,
        memory: str | None = None,
        gpus: int = 0,
        retries: int = 0,
        timeout: float | None = None,
        priority: int = 0,
        requirements: Requirements = None,
        env: Mapping[str, str] | None = None,
        peers: File | None = None,
        local: bool = False,
        url: str | Sequence[str] | None = None,
        token: str | None = None,
        ca_file: File | None = None,
    ) -> None:
        if max_workers is not None:
            check_count("max_workers", max_workers, 1, 1 << 31)
        self._options = checked(
            Options(cores, memory, gpus, retries, None, priority), timeout=timeout
        )
        packages = read_requirements(requirements)
        if url or token:
            url = url or os.environ.get("TASKGROVE_URL") or "127.0.0.1"
            command = Command.with_token([url] if isinstance(url, str) else url, token, ca_file)
        else:
            command = Command.with_token([], None, ca_file)
        command.words.extend([] if peers is None else [f"--peers={os.fspath(peers)}"])
        command.words.extend(["--local"] if local else [])
        if max_workers:
            command.words.append(f"--threads={min(max_workers * cores, MOST_CORES)}")
        self._most_at_once = max_workers
        variables = {name: str(value) for name, value in (env or {}).items()}
        self._dispatcher = Dispatcher(Bridge(command, max_workers), packages, variables)
        # The executor whose `with_options` has made this one.
        self._parent: Executor | None = None
        self._is_shut_down = False
        weakref.finalize(self, setattr, self._dispatcher, "is_shut_down", True).atexit = False
        self._slots = self._count_slots()

    def __repr__(self) -> str:
        place = "this machine" if self._dispatcher.bridge.is_local else "a cluster"
        return f"<taskgrove.Executor on {place}, with {self._slots} slots>"

    @property
    def slots(self) -> int:
        """How many of its calls can run at once, on the nodes that are online."""
        if not self._dispatcher.is_shut_down:
            self._slots = self._count_slots()
        return self._slots

    @property
    def _max_workers(self) -> int:
        """Dask keeps this many tasks submitted."""
        return max(self.slots, 1)

    def _count_slots(self) -> int:
        slots: int = self._dispatcher.bridge.ask({"slots": self._options._asdict()})
        return min(slots, self._most_at_once or slots)

    def with_options(self, **options: Any) -> "Executor":
        """An executor with other `cores`, `memory`, `gpus`, `retries`, `timeout` or `priority`.

        The two take each other's futures as arguments, and it is shut down with this one.
        """
        other = copy.copy(self)
        other._options, other._parent = checked(self._options, **options), self
        return other

    def submit(self, fn: Callable[..., T], /, *args: Any, **kwargs: Any) -> CallFuture[T]:
        """Has `fn` called with its arguments as they are now. A future among them stands for its result."""
        return self._submit(fn, args, kwargs, None)

    def put(self, value: T) -> CallFuture[T]:
        """Sends a value to the cluster now, and returns a future to give calls in its place.

        An array that is passed directly is sent once too, but is read each time to see that it is the same.
        """
        self._check_open()
        return self._dispatcher.put(self._options, value)

    def map(
        self,
        fn: Callable[..., T],
        *iterables: Iterable[Any],
        timeout: float | None = None,
        chunksize: int = 1,
        buffersize: int | None = None,
    ) -> Iterator[T]:
        """Like the built-in `map`. `chunksize` items make one call, and up to `buffersize` calls are ahead."""
        self._check_open()
        check_count("chunksize", chunksize, 1, 1 << 31)
        if buffersize is not None:
            check_count("buffersize", buffersize, 1, 1 << 31)
        deadline = None if timeout is None else time.monotonic() + timeout
        is_plain = buffersize is None and all(type(it) in PLAIN_ITERABLES for it in iterables)
        seen: Seen | None = {} if is_plain else None
        items = zip(*iterables, strict=False)
        if chunksize == 1:
            futures = (self._submit(fn, args, {}, seen) for args in items)
            return results(futures, buffersize, deadline)
        chunks = iter(lambda: list(itertools.islice(items, chunksize)), [])
        futures = (self._submit(call_each, (fn, chunk), {}, seen) for chunk in chunks)
        return itertools.chain.from_iterable(results(futures, buffersize, deadline))

    def shutdown(self, wait: bool = True, *, cancel_futures: bool = False) -> None:
        """Takes no more calls. Results can still be had, for as long as their futures live."""
        self._is_shut_down = True
        if self._parent is None:
            self._dispatcher.is_shut_down = True
        if cancel_futures:
            cancel_all(self._unfinished())
        if not wait or self._dispatcher.is_in_callback() or self._dispatcher.bridge.is_inherited:
            return
        concurrent.futures.wait(self._unfinished())
        if self._parent is None:
            self._dispatcher.close()

    def terminate(self) -> None:
        """Like `shutdown`, but cancels every call, and stops those that are running."""
        self.shutdown(wait=False)
        cancel_all(self._unfinished(), even_running=True)
        self.shutdown()

    def __exit__(
        self,
        kind: type[BaseException] | None,
        error: BaseException | None,
        frames: TracebackType | None,
    ) -> None:
        """Ctrl-C stops the calls, whether it comes in the block or while they are waited for."""
        try:
            if not isinstance(error, KeyboardInterrupt):
                self.shutdown()
        finally:
            self.terminate()

    def _submit(
        self, fn: Any, args: Sequence[Any], kwargs: dict[str, Any], seen: Seen | None
    ) -> CallFuture[Any]:
        self._check_open()
        return self._dispatcher.submit(self, self._options, fn, args, kwargs, seen)

    def _check_open(self) -> None:
        if self._is_shut_down or self._dispatcher.is_shut_down:
            raise RuntimeError("cannot schedule new futures after shutdown")
        if self._dispatcher.bridge.is_inherited:
            raise RuntimeError("this executor is another process's; make one after the fork")

    def _unfinished(self) -> list[CallFuture[Any]]:
        """The latest come first, so that cancelling one lets no other start."""
        everyone = list(self._dispatcher.unfinished.items())[::-1]
        return [future for future, owner in everyone if owner is self or self._parent is None]


def results(
    futures: Iterator[CallFuture[Any]], ahead: int | None, deadline: float | None
) -> Iterator[Any]:
    """Submits at once, and cancels what is left if the iterator is dropped."""
    submitted = collections.deque(itertools.islice(futures, ahead))

    def take() -> Iterator[Any]:
        try:
            while submitted:
                submitted[0].exception(None if deadline is None else deadline - time.monotonic())
                submitted.extend(itertools.islice(futures, 1))
                yield submitted.popleft().result()
        finally:
            cancel_all(reversed(submitted))

    return take()


def call_each(function: Callable[..., T], chunk: list[tuple[Any, ...]]) -> list[T]:
    return [function(*args) for args in chunk]


def checked(options: Options, **changes: Any) -> Options:
    if unknown := changes.keys() - set(Options._fields):
        raise TypeError(f"there is no option {unknown.pop()!r}, only {', '.join(Options._fields)}")
    if changes.get("timeout") is not None:
        changes["timeout"] = str(changes["timeout"])
    options = options._replace(**changes)
    if not isinstance(options.memory, str | None):
        raise TypeError('memory needs a unit, as in "512M" or "4G"')
    return options._replace(
        cores=check_count("cores", options.cores, 1, MOST_CORES),
        gpus=check_count("gpus", options.gpus, 0, MOST_CORES),
        retries=check_count("retries", options.retries, 0, 255),
        priority=check_count("priority", options.priority, -32768, 32767),
    )


def check_count(name: str, count: int, least: int, most: int) -> int:
    if not least <= operator.index(count) <= most:
        raise ValueError(f"{name} must be greater than {least - 1}, and at most {most}")
    return operator.index(count)
