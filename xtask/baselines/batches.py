"""What the rival schedulers share: a check of their surroundings, and the timing of batches."""

import sys
import time
from collections.abc import Callable
from pathlib import Path

LOOPBACK = "127.0.0.1"


def require_isolation() -> None:
    """Left to themselves, the rivals call outside addresses and leave daemons behind."""
    routes = Path("/proc/net/route").read_text().splitlines()[1:]
    first_process = Path("/proc/1/comm").read_text().strip()
    if routes or first_process != "timeout":
        sys.exit("this runs only in the namespaces that `cargo xtask compare` makes")


def time_batches(run: Callable[[int], object]) -> None:
    """Runs a batch of tasks for each argument, and writes a line for each to `seconds.txt`."""
    seconds = []
    for tasks in map(int, sys.argv[1:]):
        started = time.perf_counter()
        run(tasks)
        seconds.append(time.perf_counter() - started)
    # Standard output is no place for them, since the rivals log to it.
    Path("seconds.txt").write_text("\n".join(map(str, seconds)))
