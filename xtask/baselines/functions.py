"""Times Python functions on one system with two workers: `functions.py MEASURE SYSTEM`."""

import functools
import statistics
import subprocess
import sys
import time
from collections.abc import Callable
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path
from typing import Any

import taskgrove
from batches import LOOPBACK, require_isolation

WORKERS = 2
ARRAY_BYTES = 400_000_000
ARRAY_CALLS = 100


def nothing(*_: object) -> None:
    pass


def element(array: Any, place: int) -> float:
    return float(array[place])


def start_taskgrove() -> taskgrove.Executor:
    """The master computes nothing, as the rivals' do not."""
    addresses = [f"{LOOPBACK}:{7000 + 10 * n}" for n in range(WORKERS + 1)]
    subprocess.run(["taskgrove", "init"], check=True)
    Path("IP.txt").write_text("\n".join(addresses))
    for n, address in enumerate(addresses):
        flags = ["--threads=1"] if n else ["--threads=0", "--master"]
        flags += [f"--listen={address}", f"--name=node-{n}", f"--data-dir=node-{n}"]
        subprocess.Popen(["taskgrove", "node", "--allow-programs", *flags])
    time.sleep(3)
    pool = taskgrove.Executor()
    assert pool.slots == WORKERS
    return pool


def start(system: str) -> tuple[Callable[[], Any], Callable[[list[Any]], object]]:
    """Returns a function that submits an empty call, and one that waits for results."""
    if system == "ray":
        from tasks_ray import start_cluster as start_ray

        ray = start_ray()
        return ray.remote(nothing).remote, ray.get
    if system == "dask":
        from tasks_dask import start_cluster as start_dask

        client = start_dask()
        return functools.partial(client.submit, nothing, pure=False), client.gather
    pool = start_taskgrove() if system == "taskgrove" else ProcessPoolExecutor(WORKERS)
    return functools.partial(pool.submit, nothing), lambda futures: [it.result() for it in futures]


def seconds(work: Callable[[], object]) -> float:
    started = time.perf_counter()
    work()
    return time.perf_counter() - started


def median_seconds(work: Callable[[], object], rounds: int) -> float:
    work()
    return statistics.median(seconds(work) for _ in range(rounds))


def calls(system: str) -> list[float]:
    """Calls a second, and the seconds of a round trip."""
    submit, gather = start(system)
    count = 2000 if system == "dask" else 20_000
    rate = count / median_seconds(lambda: gather([submit() for _ in range(count)]), 5)
    return [rate, median_seconds(lambda: gather([submit()]), 500)]


def first(system: str) -> list[float]:
    """The seconds from making an executor to its first result. Importing does not count."""
    make: Callable[[], Any] = functools.partial(ProcessPoolExecutor, WORKERS)
    if system == "taskgrove":
        make = functools.partial(taskgrove.Executor, WORKERS)
    elif system == "dask":
        from distributed import Client

        at_home = {"host": LOOPBACK, "dashboard_address": f"{LOOPBACK}:0"}
        make = functools.partial(Client, n_workers=WORKERS, threads_per_worker=1, **at_home)

    def once() -> float:
        started = time.perf_counter()
        with make() as pool:
            pool.submit(nothing).result()
            return time.perf_counter() - started

    return [statistics.median(once() for _ in range(5))]


def array(system: str) -> list[float]:
    """The seconds for calls that share an array, and the bytes that cross the network."""
    import numpy
    from tasks_dask import start_cluster as start_dask

    pool: Any = start_dask() if system == "dask" else start_taskgrove()
    pool.submit(element, numpy.ones(1), 0).result()

    def once(seed: int) -> tuple[float, float]:
        values = numpy.random.default_rng(seed).random(ARRAY_BYTES // 8)
        started, sent = time.perf_counter(), loopback_bytes()
        if system == "dask":
            shared = pool.scatter(values, broadcast=True)
        else:
            shared = pool.put(values) if system == "taskgrove-put" else values
        futures = [pool.submit(element, shared, place) for place in range(ARRAY_CALLS)]
        assert [it.result() for it in futures] == list(values[:ARRAY_CALLS])
        return time.perf_counter() - started, loopback_bytes() - sent

    return [statistics.median(column) for column in zip(*map(once, range(3)), strict=True)]


def array_on_a_gigabit(system: str) -> list[float]:
    """All the traffic shares one link, as it does at the caller's machine."""
    shaping = "tc qdisc add dev lo root tbf rate 1gbit burst 1mb latency 20ms"
    subprocess.run(shaping.split(), check=True)
    return array(system)


def loopback_bytes() -> int:
    return int(Path("/proc/net/dev").read_text().partition(" lo:")[2].split()[0])


def search(system: str) -> list[float]:
    """The seconds of a grid search, with the start of the interpreters."""
    import joblib
    from sklearn.datasets import load_digits
    from sklearn.ensemble import RandomForestClassifier
    from sklearn.model_selection import GridSearchCV

    options = {"executor": start_taskgrove()} if system == "taskgrove" else {}
    grid = {"n_estimators": [100, 200, 300, 400], "max_depth": range(4, 16)}
    found = GridSearchCV(RandomForestClassifier(random_state=0), grid, refit=False)
    with joblib.parallel_config(system, n_jobs=WORKERS, **options):
        return [seconds(lambda: found.fit(*load_digits(return_X_y=True)))]


if __name__ == "__main__":
    require_isolation()
    measures = [calls, first, array, array_on_a_gigabit, search]
    [measure] = (it for it in measures if it.__name__ == sys.argv[1])
    Path("figures.txt").write_text(" ".join(map(str, measure(sys.argv[2]))))
