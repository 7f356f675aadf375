"""Has pytest run Dask's tests with our executor as the scheduler."""

import dask
import taskgrove


def pytest_sessionstart() -> None:
    dask.config.set(scheduler=taskgrove.Executor())
