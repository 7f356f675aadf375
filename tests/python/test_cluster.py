"""What holds of an executor on three nodes, which all have this Python."""

import json
import os
import signal
import subprocess
import sys
import time
from pathlib import Path

import numpy as np
import pytest
import taskgrove

MEGABYTES = 8


def large_blobs():
    sizes = []
    for blob in Path().glob("lab-*/blobs/*"):
        try:
            sizes.append(blob.stat().st_size)
        except FileNotFoundError:
            continue
    return sum(size >= MEGABYTES << 20 for size in sizes)


def command(words):
    return json.loads(subprocess.check_output(["taskgrove", "--json", *words.split()]))


def test_a_large_argument_is_sent_once_and_goes_with_its_executor(eventually):
    array = np.arange(MEGABYTES << 17, dtype=float)
    with taskgrove.Executor() as pool:
        assert [pool.submit(np.take, array, n).result() for n in range(30)] == list(range(30))
        assert 1 <= large_blobs() <= 3
    eventually(lambda: large_blobs() == 0)


def test_a_result_goes_from_call_to_call_without_the_client_until_it_is_dropped(
    eventually, monkeypatch
):
    monkeypatch.delattr("taskgrove._bridge.Bridge.read")
    monkeypatch.delattr("taskgrove._bridge.Bridge.write")
    with taskgrove.Executor() as pool:
        ones = pool.submit(np.ones, MEGABYTES << 17)
        twos = pool.submit(np.add, ones, ones)
        assert set(pool.map(np.sum, [twos] * 12)) == {MEGABYTES << 18}
        assert large_blobs() >= 2
        del ones, twos
        eventually(lambda: large_blobs() == 0)


def test_many_calls_are_one_job():
    before = len(command("job list")["jobs"])
    with taskgrove.Executor() as pool:
        assert sum(pool.map(abs, range(100))) == 4950
    jobs = command("job list")["jobs"]
    assert (len(jobs) - before, jobs[-1]["state"], jobs[-1]["tasks"]) == (1, "done", 100)


def test_max_workers_caps_the_calls_of_all_options_together(tmp_path):
    def hold(n):
        (tmp_path / "held").touch(exist_ok=False)
        time.sleep(0.02)
        (tmp_path / "held").unlink()
        return n

    with taskgrove.Executor(1) as pool:
        futures = [pool.with_options(priority=n % 3).submit(hold, n) for n in range(30)]
    assert [it.result() for it in futures] == list(range(30))


def test_the_calls_of_a_program_that_is_killed_are_stopped(eventually):
    script = """import os, time, taskgrove
taskgrove.Executor().submit(lambda: [print(os.getpid()), time.sleep(999)]).result()"""
    with subprocess.Popen([sys.executable, "-c", script], stdout=subprocess.PIPE) as program:
        interpreter = int(program.stdout.readline())
        program.kill()
    eventually(lambda: not os.path.exists(f"/proc/{interpreter}"))
    assert command("job show")["state"] == "cancelled"


def test_only_a_token_of_the_role_programs_stands_in_for_the_key():
    url, token = os.environ["NODE_URL"], os.environ["PROGRAMS_TOKEN"]
    with taskgrove.Executor(url=url, token=token) as pool:
        assert pool.submit(np.negative, np.ones(100_000)).result().sum() == -100_000
    with pytest.raises(taskgrove.TaskgroveError, match="programs"):
        taskgrove.Executor(url=url, token=os.environ["ADMIN_TOKEN"])


def test_a_cluster_runs_sweeps_on_datasets(own_folder):
    cluster = taskgrove.Cluster(os.environ["NODE_URL"], os.environ["PROGRAMS_TOKEN"])
    Path("prices.txt").write_text("3\n")
    assert cluster.add_dataset("prices", "prices.txt")["version"] == 1
    Path("prices.txt").unlink()
    script = 'echo "cost=$(($1 * $(cat prices.txt)))"; echo "$2" >&2'
    names = ["0,5", 'a "b"', " Total ", "-x", "*"]
    for rows in [
        {"vary": {"name": names, "n": range(2, 6, 2)}},
        {"each": [{"name": it} for it in names], "vary": {"n": "2,4"}},
    ]:
        done = cluster.sweep(
            ["sh", "-c", script, "sh", "{n}", "{name}"], data="@prices", columns=True, **rows
        )
        assert [(it["stderr"], it["columns"]["cost"]) for it in done] == [
            (f"{it}\n", cost) for it in names for cost in [6, 12]
        ]

    with pytest.raises(taskgrove.RowsFailed, match="1 of 2 rows") as seen:
        cluster.sweep("sh -c 'exit {n}'", vary={"n": [0, 7]})
    assert [row["exit"] for row in seen.value.rows] == [0, 7]
    cluster.get_dataset("prices", "copy")
    assert Path("copy/prices.txt").read_text() == "3\n"
    assert [it["name"] for it in cluster.datasets()] == ["prices"]
    cluster.delete_dataset("prices")
    assert cluster.datasets() == []


# This comes last, since it leaves two nodes.
def test_calls_and_results_outlive_the_master(gate, eventually):
    with taskgrove.Executor() as pool:
        ones = pool.put(np.ones(100_000))
        futures = [pool.submit(lambda n, a: gate.call(n) + a.sum(), n, ones) for n in range(20)]
        eventually(lambda: len(gate.starts()) == pool.slots)
        master = command("status")["master"]
        os.kill(json.loads(os.environ["NODE_PROCESSES"])[master], signal.SIGKILL)
        gate.open()
        assert [it.result() for it in futures] == [100_000 + n for n in range(20)]
    survivors = [n for n, node, _ in gate.starts() if node != master]
    assert len(survivors) == len(set(survivors))
