"""What the API answers with. The OpenAPI document explains each key."""

from typing import Any, Literal, TypedDict


class Failure(TypedDict):
    """The call that failed a job."""

    message: str
    task: str
    peer: str
    function: str
    input: Any
    log: str
    count: int


class Share(TypedDict):
    name: str
    kind: Literal["node", "volunteer"]
    tasks: int


class Job(TypedDict):
    id: str
    title: str
    owner: str | None
    submitted: str
    state: Literal["running", "done", "failed", "cancelled"]
    progress: float | None
    waiting: str | None
    tasks: int
    unconfirmed: int
    failed_rows: int
    seconds: float | None
    seconds_left: float | None
    peers: list[Share]
    discredited: list[str]
    cost: float
    over_budget: bool


class JobInFull(Job):
    input: Any
    failure: Failure | None
    has_plot: bool
    has_large_result: bool


class Prototype(TypedDict):
    name: str
    hash: str
    kind: Literal["javascript", "wasm"]
    version: Literal["built in", "latest", "older"]
    owner: str | None


class Row(TypedDict):
    """One run of a sweep."""

    row: int
    input: dict[str, str]
    columns: dict[str, Any]
    exit: int
    stdout: str
    stderr: str
    peer: str
    seconds: float
    peak_memory_mb: float
    files: list[str]
    folder: str | None


class Dataset(TypedDict):
    name: str
    version: int
    bytes: int
    stored: str


class _Accuracy:
    """What comes with the value of an integral."""

    job: str
    error: float | None
    converged: bool | None
    reason: str | None
    bits: str | None
    unconfirmed: int


class ComplexIntegral(complex, _Accuracy):
    """The value of the integral of a complex formula. `bits` are those of the real part."""

    @property
    def value(self) -> complex:
        return complex(self)


class Integral(float, _Accuracy):
    """The value of an integral, which is NaN if there is none."""

    @classmethod
    def _of(cls, job: str, result: dict[str, Any]) -> "Integral | ComplexIntegral":
        real = float("nan" if result["value"] is None else result["value"])
        imaginary = result.get("imaginary")
        integral = cls(real) if imaginary is None else ComplexIntegral(real, imaginary)
        integral.job, integral.bits = job, result["bits"]
        integral.error, integral.converged = result["error"], result["converged"]
        integral.reason, integral.unconfirmed = result["reason"], result["unconfirmed"]
        return integral

    @property
    def value(self) -> float:
        return float(self)
