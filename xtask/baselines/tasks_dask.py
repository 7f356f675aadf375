"""Times batches of empty tasks on Dask, with a scheduler and two worker processes."""

import subprocess

from batches import LOOPBACK, require_isolation, time_batches
from distributed import Client

PORT = 8786
SCHEDULER = f"tcp://{LOOPBACK}:{PORT}"
WORKERS = 2


def start(*arguments: str) -> None:
    """Without a host, Dask learns its own address from a route to a public name server."""
    at_home = [f"--host={LOOPBACK}", "--no-dashboard", f"--dashboard-address={LOOPBACK}:0"]
    subprocess.Popen(["dask", *arguments, *at_home])


def start_cluster() -> Client:
    start("scheduler", f"--port={PORT}")
    for _ in range(WORKERS):
        start("worker", SCHEDULER, "--nthreads=1", "--no-nanny")
    client = Client(SCHEDULER, timeout=60)
    client.wait_for_workers(WORKERS)
    return client


def main() -> None:
    require_isolation()
    client = start_cluster()
    # Pure tasks would be answered from the results of an earlier batch.
    time_batches(lambda tasks: client.gather(client.map(lambda _: None, range(tasks), pure=False)))


if __name__ == "__main__":
    main()
