"""The calls that a program makes of a cluster."""

import contextlib
import json
import os
import re
import shlex
import threading
import time
import uuid
import warnings
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor, as_completed
from pathlib import Path
from typing import Any, cast
from urllib.parse import quote

from urllib3 import BaseHTTPResponse

from . import _progress, _sweeps
from ._command import Command, File
from ._errors import ApiError, JobCancelled, JobFailed, NotConverged, RowsFailed, TaskgroveError
from ._futures import JobFuture, Watchers
from ._transport import CONNECTIONS, PAUSE_SECONDS, SLOW, Transport, read_json
from ._values import ComplexIntegral, Dataset, Integral, Job, JobInFull, Prototype, Row

Bound = float | str
# Raises if a job is no longer wanted.
Check = Callable[[], None] | None

# Added to the seed for each repeat of an input, so that no repeat is another map's first.
REPEAT_STRIDE = 2**32


class Cluster:
    """A cluster, by the URL of one or more of its nodes. It learns of the others by itself.

    `url` defaults to `$TASKGROVE_URL`, and then to this machine. `token` defaults to
    `$TASKGROVE_TOKEN`. `ca_file` names the certificates to trust in place of the system's.
    `progress` turns the bar on or off; by default terminals and notebooks have one.
    """

    def __init__(
        self,
        url: str | Sequence[str] | None = None,
        token: str | None = None,
        *,
        ca_file: File | None = None,
        progress: bool | None = None,
    ) -> None:
        url = url or os.environ.get("TASKGROVE_URL") or "127.0.0.1"
        token = token or os.environ.get("TASKGROVE_TOKEN")
        if not token:
            raise TaskgroveError(
                "give token= or set TASKGROVE_TOKEN; `taskgrove token create NAME` makes one"
            )
        self._http = Transport(url.split(",") if isinstance(url, str) else url, token, ca_file)
        self._token, self._ca_file = token, ca_file
        self._shows_progress = _progress.is_watched() if progress is None else progress
        self._watchers = Watchers()
        self._registered: dict[tuple[str, bytes], str] = {}
        self.status()

    def status(self) -> dict[str, Any]:
        """The master, the peers and your running jobs."""
        status: dict[str, Any] = self._http.json("GET", "/cluster")
        self._http.learn(status["urls"])
        return status

    def integrate(
        self,
        formula: str,
        a: Bound | None = None,
        b: Bound | None = None,
        *,
        over: Mapping[str, tuple[Bound, Bound]] | None = None,
        **options: Any,
    ) -> Integral | ComplexIntegral:
        """Integrates over x from `a` to `b`, or `over` several variables.

        The options are those of `taskgrove integrate`, such as `tol`, `breaks` and `let`.
        A value that misses its tolerance raises `NotConverged`.
        """
        request = {"formula": formula, **options}
        request |= {key: str(end) for key, end in [("from", a), ("to", b)] if end is not None}
        request["over"] = [
            {"name": name, "from": str(start), "to": str(end)}
            for name, (start, end) in (over or {}).items()
        ]
        job = self._start("/integrals", request)
        integral = Integral._of(job, self._await_with_bar(job))
        if integral.converged is False:
            raise NotConverged(integral)
        return integral

    def run(self, prototype: File, input: Any = None, **options: Any) -> Any:
        """Runs a prototype, by name or from a .js or .wasm file, and returns its result.

        The options are `replicas`, `timeout`, `memory`, `seed`, `nodes_only`, `open`, `check`,
        `native_engine` and `scheduling`. Ctrl-C cancels the job.
        """
        return self._await_with_bar(self._start_job(self._name(prototype), input, options))

    def submit(self, prototype: File, input: Any = None, **options: Any) -> JobFuture:
        """Like `run`, but returns as soon as the cluster has stored the job."""
        future = JobFuture(self, self._start_job(self._name(prototype), input, options))
        self._watchers.add(future)
        return future

    def map(
        self, prototype: File, inputs: Iterable[Any], *, keep: bool = False, **options: Any
    ) -> list[Any]:
        """Runs a job for each input, and returns the results in the inputs' order.

        The first failure cancels the rest. Jobs that succeed are deleted, unless you `keep` them.
        Equal inputs get different seeds, and so are different samples.
        """
        name = self._name(prototype)
        inputs = list(inputs)
        is_abandoned = threading.Event()

        def check(_: object = None) -> None:
            if is_abandoned.is_set():
                raise JobCancelled

        def run_one(input: Any, repeats: int) -> Any:
            seed = options.get("seed", 0) + repeats * REPEAT_STRIDE
            job = self._start_job(name, input, options | {"seed": seed}, check)
            result = self._await_or_cancel(job, check)
            if not keep:
                self._discard(job)
            return result

        pool = ThreadPoolExecutor(min(self.status()["you"]["max_jobs"], CONNECTIONS))
        try:
            futures = [pool.submit(run_one, *each) for each in with_repeats(inputs)]
            with _progress.bar_of_inputs(len(inputs), self._shows_progress) as bar:
                for future in as_completed(futures):
                    future.result()
                    bar.update()
            return [future.result() for future in futures]
        finally:
            is_abandoned.set()
            pool.shutdown(cancel_futures=True)

    def sweep(
        self,
        command: str | Sequence[str],
        *,
        vary: Mapping[str, _sweeps.Values] | None = None,
        each: _sweeps.Table | None = None,
        **options: Any,
    ) -> list[Row]:
        """Runs a program for each row, and returns the rows. It needs a token of the role `programs`.

        The options are those of `taskgrove sweep`, such as `into`, `columns`, `data` and `cores`.
        If any run fails, `RowsFailed` is raised once the rest have ended. Ctrl-C cancels the job.
        """
        if vary is None and each is None:
            raise TypeError("give the rows, as vary= or each=")
        if unfit := options.keys() & {"detach", "dry_run", "output"}:
            raise TypeError(f"{unfit.pop()} is an option of the command only")
        table, stdin = _sweeps.table_flags(each)
        flags = [*table, *_sweeps.vary_flags(vary or {}), *_sweeps.flags(options)]
        words = shlex.split(command) if isinstance(command, str) else map(str, command)
        result, error = self._command().run(
            "sweep", *flags, "--", *words, stdin=stdin, echo=self._shows_progress
        )
        if error:
            raise RowsFailed(error, result["rows"]) if result else TaskgroveError(error)
        return cast(list[Row], result["rows"])

    def datasets(self) -> list[Dataset]:
        """Like the other calls for datasets, it needs a token of the role `programs`."""
        return cast(list[Dataset], self._command().result("dataset", "list")["datasets"])

    def add_dataset(self, name: str, *paths: File) -> Dataset:
        """Keeps files and folders, for a sweep's `data="@NAME"`. A name in use gets a new version."""
        return cast(Dataset, self._command().result("dataset", "add", "--", name, *map(str, paths)))

    def get_dataset(self, name: str, folder: File) -> None:
        """Writes a dataset's files into a new or empty folder."""
        self._command().result("dataset", "get", "--", name, os.fspath(folder))

    def delete_dataset(self, name: str) -> None:
        self._command().result("dataset", "delete", "--", name)

    def prototypes(self) -> list[Prototype]:
        return cast(list[Prototype], self._http.json("GET", "/prototypes")["prototypes"])

    def register(self, file: File, name: str | None = None) -> Prototype:
        """Has the cluster keep a .js or .wasm file, by default under the file's name."""
        name = name or as_name(Path(file).stem)
        path, body = f"/prototypes?name={escape(name)}", Path(file).read_bytes()
        return cast(Prototype, self._http.json("POST", path, body=body, timeout=SLOW))

    def jobs(self) -> list[Job]:
        """Your jobs, the newest first."""
        jobs: list[Job] = []
        while page := self._http.json("GET", f"/jobs?skip={len(jobs)}")["jobs"]:
            jobs += page
        # A job that is submitted meanwhile pushes another onto two pages.
        return list({job["id"]: job for job in jobs}.values())

    def job(self, id: str) -> JobInFull:
        return cast(JobInFull, self._http.json("GET", f"/jobs/{escape(id)}"))

    def result(self, id: str) -> Any:
        """Waits for a job, and returns its result. Ctrl-C leaves it running."""
        with _progress.bar_of_job(self._shows_progress) as bar:
            return self._await(id, lambda job: _progress.show(bar, job))

    def log(self, id: str) -> list[dict[str, str]]:
        """What each of a job's calls has printed."""
        calls = self._http.json("GET", f"/jobs/{escape(id)}/log")["calls"]
        return cast(list[dict[str, str]], calls)

    def cancel(self, id: str) -> JobInFull:
        return cast(JobInFull, self._http.json("POST", f"/jobs/{escape(id)}/cancel"))

    def delete(self, id: str) -> None:
        """Forgets a job that has ended."""
        self._http.json("DELETE", f"/jobs/{escape(id)}")

    def upload(self, data: bytes | File) -> str:
        """Stores bytes or a file as a blob. A task can read it if its input has the name."""
        with contextlib.nullcontext(data) if isinstance(data, bytes) else open(data, "rb") as body:
            return str(self._http.json("POST", "/blobs", body=body, timeout=SLOW)["name"])

    def download(self, name: str, file: File) -> None:
        """Writes a blob to a file."""

        def save(response: BaseHTTPResponse) -> None:
            with open(file, "wb") as out:
                out.writelines(response.stream())

        self._http.request("GET", f"/blobs/{escape(name)}", save, timeout=SLOW)

    def _command(self) -> Command:
        return Command.with_token(self._http.urls, self._token, self._ca_file)

    def _discard(self, id: str) -> None:
        """A job that gave its result is running again if its end died with its master."""
        try:
            self.delete(id)
        except ApiError as error:
            if error.status == 409:
                self.cancel(id)
                self.delete(id)

    def _name(self, prototype: File) -> str:
        if isinstance(prototype, str) and not re.search(r"[./\\]", prototype):
            return prototype
        version = (Path(prototype).name, Path(prototype).read_bytes())
        if version not in self._registered:
            self._registered[version] = "{name}@{hash:.12}".format_map(self._keep(prototype))
        return self._registered[version]

    def _keep(self, file: File) -> Prototype:
        """Registers a file under its own name, and adds the user's if that is someone else's."""
        try:
            return self.register(file)
        except ApiError as error:
            if error.status != 403:
                raise
        return self.register(file, as_name(f"{Path(file).stem}-{self.status()['you']['name']}"))

    def _start_job(
        self, name: str, input: Any, options: dict[str, Any], check: Check = None
    ) -> str:
        return self._start("/jobs", {"prototype": name, "input": input, **options}, check)

    def _start(self, path: str, request: object, check: Check = None) -> str:
        """Waits for room while the token has all the jobs running that it may."""
        body = json.dumps(request, allow_nan=False, default=as_plain).encode()
        headers = {"Idempotency-Key": uuid.uuid4().hex, "Content-Type": "application/json"}
        while True:
            if check:
                check()
            try:
                return str(self._http.json("POST", path, body=body, headers=headers)["id"])
            except ApiError as error:
                if error.status != 429:
                    raise
            time.sleep(PAUSE_SECONDS)

    def _await_with_bar(self, id: str) -> Any:
        with _progress.bar_of_job(self._shows_progress) as bar:
            return self._await_or_cancel(id, lambda job: _progress.show(bar, job))

    def _await_or_cancel(self, id: str, on_progress: Callable[[Job], None]) -> Any:
        try:
            return self._await(id, on_progress)
        except (KeyboardInterrupt, JobCancelled):
            with contextlib.suppress(TaskgroveError):
                self.cancel(id)
            raise

    def _await(self, id: str, on_progress: Callable[[Job], None]) -> Any:
        while (outcome := self._poll(id, on_progress)) is None:
            pass
        return outcome[0]

    def _poll(self, id: str, on_progress: Callable[[Job], None]) -> tuple[Any] | None:
        """Waits a moment, and gives any result in a tuple, since it may itself be None."""
        job: JobInFull = self._http.json("GET", f"/jobs/{escape(id)}?wait=true")
        if job["failure"] is not None:
            raise JobFailed(id, job["failure"])
        if job["state"] == "cancelled":
            raise JobCancelled(f"job {id} was cancelled")
        if job["state"] == "running":
            on_progress(job)
            return None
        warn_of_doubts(job)
        return self._http.request("GET", f"/jobs/{id}/result", read_result, timeout=SLOW)


def with_repeats(inputs: Iterable[Any]) -> Iterator[tuple[Any, int]]:
    """Each input, with the number of equal ones before it."""
    seen: Counter[str] = Counter()
    for input in inputs:
        text = json.dumps(input, default=as_plain)
        yield input, seen[text]
        seen[text] += 1


def warn_of_doubts(job: Job) -> None:
    """A result is only its value, and so cannot itself say what it rests on."""
    if job["unconfirmed"]:
        count = f"{job['unconfirmed']} of {job['tasks']} tasks"
        warnings.warn(f"job {job['id']}: only strangers computed {count}", stacklevel=1)
    if job["discredited"]:
        doubt = "rests on volunteers who have since been barred"
        warnings.warn(f"job {job['id']} {doubt}", stacklevel=1)


def read_result(response: BaseHTTPResponse) -> tuple[Any] | None:
    """A job that was done is running again if its last results died with their master."""
    is_bytes = response.headers.get("Content-Type") == "application/octet-stream"
    result = response.data if is_bytes else read_json(response)
    return None if response.status == 204 else (result,)


def as_name(text: str) -> str:
    return re.sub(r"[^\w-]", "_", text)


def escape(text: str) -> str:
    return quote(text, safe="")


def as_plain(value: Any) -> Any:
    """NumPy's arrays and numbers as JSON has them."""
    if hasattr(value, "tolist"):
        return value.tolist()
    raise TypeError(f"an input must be made of JSON's types, and {type(value).__name__} is not one")
