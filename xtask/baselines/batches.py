"""The command line that the rival schedulers share: batch sizes in, seconds out."""

import sys
import time
from collections.abc import Callable
from pathlib import Path


def time_batches(run: Callable[[int], object]) -> None:
    """Runs a batch of tasks for each argument, and writes a line for each to `seconds.txt`."""
    seconds = []
    for tasks in map(int, sys.argv[1:]):
        started = time.perf_counter()
        run(tasks)
        seconds.append(time.perf_counter() - started)
    # Standard output is no place for them, since the rivals log to it.
    Path("seconds.txt").write_text("\n".join(map(str, seconds)))
