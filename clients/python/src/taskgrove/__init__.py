"""Runs jobs on a Taskgrove cluster, through the HTTP API of any of its nodes."""

from ._cluster import Cluster
from ._errors import ApiError, JobCancelled, JobFailed, NotConverged, TaskgroveError, Unreachable
from ._futures import JobFuture
from ._values import Failure, Integral, Job, Prototype

__all__ = [
    "ApiError",
    "Cluster",
    "Failure",
    "Integral",
    "Job",
    "JobCancelled",
    "JobFailed",
    "JobFuture",
    "NotConverged",
    "Prototype",
    "TaskgroveError",
    "Unreachable",
]
