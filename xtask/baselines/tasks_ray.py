"""Times batches of empty tasks on Ray, with a head and two worker processes."""

import os
import subprocess
from pathlib import Path
from typing import Any

from batches import LOOPBACK, require_isolation, time_batches

PORT = 6379


def keep_ray_at_home() -> None:
    """Turns off each of Ray's calls to the outside. It reads some of this on being imported."""
    os.environ.update(
        RAY_USAGE_STATS_ENABLED="0",
        # Opting out is itself reported, so the report goes to the discard port.
        RAY_USAGE_STATS_REPORT_URL=f"http://{LOOPBACK}:9/",
        # In cluster mode Ray learns its own address from a route to a public name server.
        RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER="0",
    )
    # Given a cluster's configuration, however empty, Ray does not look for a cloud provider.
    (Path.home() / "ray_bootstrap_config.yaml").write_text("{}")


def make_token() -> None:
    """A head asks for a token by default, but a client sends one only if told to."""
    os.environ["RAY_AUTH_MODE"] = "token"
    subprocess.run(["ray", "get-auth-token", "--generate"], check=True, stdout=subprocess.DEVNULL)


def start_head() -> None:
    """Both workers belong to the head, since only cluster mode admits other nodes."""
    address = [f"--node-ip-address={LOOPBACK}", f"--port={PORT}"]
    size = ["--num-cpus=2", f"--object-store-memory={256 << 20}", "--include-dashboard=false"]
    subprocess.run(["ray", "start", "--head", *address, *size], check=True)


def start_cluster() -> Any:
    """Returns the module `ray`, connected."""
    keep_ray_at_home()
    make_token()
    start_head()

    import ray

    ray.init(address=f"{LOOPBACK}:{PORT}", _node_ip_address=LOOPBACK)
    return ray


def main() -> None:
    require_isolation()
    ray = start_cluster()
    nothing = ray.remote(lambda: None)
    time_batches(lambda tasks: ray.get([nothing.remote() for _ in range(tasks)]))


if __name__ == "__main__":
    main()
