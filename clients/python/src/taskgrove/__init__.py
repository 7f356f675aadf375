"""Runs Python functions, programs and jobs on a Taskgrove cluster."""

import importlib
from typing import TYPE_CHECKING, Any

from ._after_import import after_import
from ._errors import (
    ApiError,
    CallFailed,
    ExecutorBroken,
    JobCancelled,
    JobFailed,
    NotConverged,
    RowsFailed,
    TaskgroveError,
    Unreachable,
)
from ._futures import JobFuture
from ._values import ComplexIntegral, Dataset, Failure, Integral, Job, Prototype, Row

if TYPE_CHECKING:
    from ._calls import CallFuture
    from ._cluster import Cluster
    from ._executor import Executor

__all__ = [
    "ApiError",
    "CallFailed",
    "CallFuture",
    "Cluster",
    "ComplexIntegral",
    "Dataset",
    "Executor",
    "ExecutorBroken",
    "Failure",
    "Integral",
    "Job",
    "JobCancelled",
    "JobFailed",
    "JobFuture",
    "NotConverged",
    "Prototype",
    "Row",
    "RowsFailed",
    "TaskgroveError",
    "Unreachable",
]

# Nodes run this package too, and lack what these modules import.
_LAZY = {"CallFuture": "._calls", "Cluster": "._cluster", "Executor": "._executor"}


def __getattr__(name: str) -> Any:
    if name not in _LAZY:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(importlib.import_module(_LAZY[name], __name__), name)


def __dir__() -> list[str]:
    return __all__


def _register_with_joblib() -> None:
    def backend(**options: Any) -> object:
        return importlib.import_module("._joblib", __name__).Backend(**options)

    importlib.import_module("joblib").register_parallel_backend("taskgrove", backend)


after_import("joblib", _register_with_joblib)
