"""The backend "taskgrove" of joblib, and so of scikit-learn."""

import os
import threading
from collections.abc import Callable
from typing import Any

from joblib.parallel import AutoBatchingMixin, ParallelBackendBase

from ._calls import CallFuture, cancel_all
from ._executor import Executor

# Executors by their options, folder and process. They are kept, so that their interpreters stay warm.
EXECUTORS: dict[str, Executor] = {}
LOCK = threading.Lock()


class Backend(AutoBatchingMixin, ParallelBackendBase):  # type: ignore[misc]
    """Takes an `executor`, or the options of one."""

    default_n_jobs = -1
    supports_retrieve_callback = True
    supports_inner_max_num_threads = True

    def __init__(
        self,
        nesting_level: int | None = None,
        inner_max_num_threads: int | None = None,
        executor: Executor | None = None,
        **options: Any,
    ) -> None:
        super().__init__(nesting_level=nesting_level, inner_max_num_threads=inner_max_num_threads)
        self._given, self._options = executor, options
        self._unfinished: set[CallFuture[Any]] = set()

    def _executor(self) -> Executor:
        if self._given:
            return self._given
        options = {"cores": self.inner_max_num_threads or 1, **self._options}
        key = repr((sorted(options.items()), os.getcwd(), os.getpid()))
        with LOCK:
            if key not in EXECUTORS or EXECUTORS[key]._dispatcher.is_broken():
                EXECUTORS[key] = Executor(**options)
            return EXECUTORS[key]

    def effective_n_jobs(self, n_jobs: int | None) -> int:
        if n_jobs == 0:
            raise ValueError("n_jobs == 0 in Parallel has no meaning")
        if n_jobs is not None and n_jobs > 0:
            return n_jobs
        executor = self._executor()
        # Given 1, joblib would compute in this process, which is not on the cluster.
        least = 1 if executor._dispatcher.bridge.is_local and n_jobs not in (None, -1) else 2
        return max(executor.slots + 1 + (n_jobs or -1), least)

    def configure(self, n_jobs: int | None = 1, parallel: Any = None, **_: Any) -> int:
        self.parallel = parallel
        return self.effective_n_jobs(n_jobs)

    def submit(
        self, func: Callable[[], Any], callback: Callable[[Any], None] | None = None
    ) -> CallFuture[Any]:
        future = self._executor().submit(func)
        self._unfinished.add(future)
        future.add_done_callback(self._unfinished.discard)
        if callback:
            future.add_done_callback(callback)
        return future

    def retrieve_result_callback(self, future: CallFuture[Any]) -> Any:
        return future.result()

    def abort_everything(self, ensure_ready: bool = True) -> None:
        cancel_all(list(self._unfinished), even_running=True)

    def terminate(self) -> None:
        self.reset_batch_stats()
