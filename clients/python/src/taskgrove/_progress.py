"""Progress bars, for terminals and notebooks."""

import sys
from typing import NoReturn

from tqdm import tqdm

from ._errors import printable
from ._values import Job

# Shorter work shows no bar.
DELAY_SECONDS = 0.3


def is_watched() -> bool:
    return "ipykernel" in sys.modules or (sys.stderr is not None and sys.stderr.isatty())


def bar_of_inputs(count: int, is_shown: bool) -> "tqdm[NoReturn]":
    return tqdm(total=count, unit="job", leave=False, delay=DELAY_SECONDS, disable=not is_shown)


def bar_of_job(is_shown: bool) -> "tqdm[NoReturn]":
    layout = "{percentage:3.0f}% |{bar:30}| {desc}"
    return tqdm(
        total=1,
        bar_format=layout,
        miniters=0,
        leave=False,
        delay=DELAY_SECONDS,
        disable=not is_shown,
    )


def show(bar: "tqdm[NoReturn]", job: Job) -> None:
    words = f"{job['tasks']:,} tasks"
    if job["waiting"]:
        words += f", waiting: {printable(job['waiting'])}"
    elif job["seconds_left"] is not None:
        words += f", {tqdm.format_interval(job['seconds_left'])} left"
    bar.set_description_str(words, refresh=False)
    bar.n = job["progress"] or 0
    bar.update(0)
