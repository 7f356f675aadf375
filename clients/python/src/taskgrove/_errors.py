"""The ways in which a call can fail."""

import json
import math
from concurrent.futures import BrokenExecutor, CancelledError

from ._values import ComplexIntegral, Failure, Integral, Row

SHOWN_LOG_LINES = 40
SHOWN_INPUT_CHARACTERS = 500


class TaskgroveError(Exception):
    """The base of all the others."""


class Unreachable(TaskgroveError, ConnectionError):
    """No node answers."""


class ApiError(TaskgroveError):
    """The cluster refused a request, with this HTTP status."""

    def __init__(self, status: int, detail: str) -> None:
        super().__init__(status, detail)
        self.status, self.detail = status, detail

    def __str__(self) -> str:
        return printable(self.detail)


class JobFailed(TaskgroveError):
    """A call of the job's prototype failed. `log` is what that call printed."""

    def __init__(self, job: str, failure: Failure) -> None:
        super().__init__(job, failure)
        self.job, self.failure, self.log = job, failure, failure["log"]

    def __str__(self) -> str:
        failure = self.failure
        call = f"{failure['function']} at {failure['task']}"
        lines = [
            failure["message"].rstrip(),
            f"in {call} of job {self.job}, on {failure['peer']}",
            f"input: {json.dumps(failure['input'])[:SHOWN_INPUT_CHARACTERS]}",
            *(f"log: {line}" for line in self.log.splitlines()[-SHOWN_LOG_LINES:]),
        ]
        return printable("\n    ".join(lines))


class JobCancelled(TaskgroveError, CancelledError):
    """Someone stopped the job."""


class RowsFailed(TaskgroveError):
    """Some of a sweep's runs failed. `rows` has all that ended, and each says how in its `exit`."""

    def __init__(self, message: str, rows: list[Row]) -> None:
        super().__init__(message, rows)
        self.message, self.rows = message, rows

    def __str__(self) -> str:
        failed = next((row for row in self.rows if row["exit"] != 0), None)
        lines = failed["stderr"].splitlines()[-SHOWN_LOG_LINES:] if failed else []
        return printable("\n    ".join([self.message, *lines]))


class CallFailed(TaskgroveError):
    """A function neither returned nor raised: it crashed, passed a limit, or found no fit node."""

    def __str__(self) -> str:
        return printable(super().__str__())


class ExecutorBroken(TaskgroveError, BrokenExecutor):
    """An executor has lost its job or its cluster, and runs no more calls."""


class NotConverged(TaskgroveError):
    """An integral missed its tolerance or diverges. `integral` is the best value found, or NaN."""

    def __init__(self, integral: Integral | ComplexIntegral) -> None:
        super().__init__(integral)
        self.integral = integral

    def __str__(self) -> str:
        best = "" if math.isnan(self.integral.real) else f"; the best value is {self.integral}"
        return f"{self.integral.reason}{best}"


def printable(text: str) -> str:
    """Text that cannot steer a terminal, whoever wrote it."""
    return "".join(c if c.isprintable() or c == "\n" else repr(c)[1:-1] for c in text)
