"""What holds of an executor on this machine alone, and on a cluster."""

import asyncio
import concurrent.futures
import ctypes
import importlib
import operator
import os
import subprocess
import sys
import threading
import traceback

import cloudpickle
import dask.array
import joblib
import numpy as np
import pytest
import taskgrove

# As if this were the user's script.
cloudpickle.register_pickle_by_value(sys.modules[__name__])


class Diverged(ArithmeticError):
    def __init__(self, step, *, energy):
        super().__init__(f"at step {step}")
        self.energy, self.lock = energy, threading.Lock()


def diverge():
    raise Diverged(7, energy=1.5)


SCALE = 2


def scaled(n):
    return SCALE * n


def test_lambdas_and_closures_see_their_variables_as_they_are_at_each_submit(pool, monkeypatch):
    offset, seen = 1, []
    assert pool.submit(lambda n, *, by: n * by + offset, 6, by=7).result() == 43
    first = pool.submit(scaled, 5)
    monkeypatch.setitem(globals(), "SCALE", 3)
    assert [first.result(), pool.submit(scaled, 5).result()] == [10, 15]
    # What a call does to its function's variables reaches no other call.
    counts = pool.map(lambda n: seen.append(n) or len(seen), range(20))
    assert (set(counts), seen) == ({1}, [])


def test_what_a_call_assigns_reaches_no_other_call(pool):
    total = 0

    def count(_):
        global SCALE
        nonlocal total
        SCALE, total, count.calls = SCALE + 1, total + 1, getattr(count, "calls", 0) + 1
        folder = os.getcwd()
        os.chdir("/")
        return SCALE, total, count.calls, folder

    assert set(pool.map(count, range(20))) == {(3, 1, 1, os.getcwd())}


@pytest.mark.parametrize("size", [10, 100_000])
def test_arguments_that_share_an_object_still_share_it(pool, size):
    rows = [[n] for n in range(size)]
    assert pool.submit(lambda rows, row: rows[5] is row, rows, rows[5]).result()
    assert pool.submit(lambda table: table["rows"] is rows, table={"rows": rows}).result()


def test_modules_beside_the_script_are_sent_and_sent_anew_when_reloaded(pool, own_folder):
    (own_folder / "constants").mkdir()
    (own_folder / "constants/__init__.py").write_text("G = 10")
    (own_folder / "model.py").write_text(
        "def weight(m):\n  import constants\n  return m*constants.G"
    )
    model = importlib.import_module("model")
    assert pool.submit(model.weight, 3).result() == 30
    (own_folder / "model.py").write_text("def weight(m): return -m")
    assert pool.submit(model.weight, 3).result() == 30
    assert pool.submit(importlib.reload(model).weight, 3).result() == -3


def test_a_module_that_is_imported_from_another_folder_is_sent_anew(pool, own_folder, monkeypatch):
    for version in ["old", "new"]:
        (own_folder / version).mkdir()
        (own_folder / version / "solver.py").write_text(f"def which(): return {version!r}")
        monkeypatch.syspath_prepend(own_folder / version)
        sys.modules.pop("solver", None)
        assert pool.submit(importlib.import_module("solver").which).result() == version


@pytest.mark.filterwarnings("ignore::RuntimeWarning")
def test_a_module_that_was_missing_is_sent_once_it_exists(pool, own_folder):
    def load():
        import written_later

        return written_later.VALUE

    assert pool.submit(load).exception()
    (own_folder / "written_later.py").write_text("VALUE = 7")
    importlib.invalidate_caches()
    assert pool.submit(load).result() == 7


def test_an_edit_to_a_folder_that_nodes_see_changes_no_call(pool, tmp_path, monkeypatch):
    (tmp_path / "physics").mkdir()
    (tmp_path / "physics/constants.py").write_text("G = 10")
    (tmp_path / "physics/__init__.py").write_text("""
def edit_and_load():
    with open(__path__[0] + "/constants.py", "w") as file:
        file.write("G = -1")
    from .constants import G
    return G
""")
    monkeypatch.syspath_prepend(tmp_path)
    assert pool.submit(importlib.import_module("physics").edit_and_load).result() == 10


def test_an_exception_comes_back_as_itself_with_its_traceback(pool):
    error = pool.submit(diverge).exception()
    assert (type(error), str(error), error.energy) == (Diverged, "at step 7", 1.5)
    assert "raise Diverged(7, energy=1.5)" in "".join(traceback.format_exception(error))
    error = pool.submit(open, "/no/such/file").exception()
    assert (type(error), error.errno, error.filename) == (FileNotFoundError, 2, "/no/such/file")
    assert pool.submit(sys.exit, 3).exception().code == 3


def test_what_cannot_be_pickled_fails_its_own_call(pool):
    for future in [pool.submit(str, threading.Lock()), pool.submit(threading.Lock)]:
        with pytest.raises(TypeError, match="cannot pickle"):
            future.result()


def test_prints_reach_the_caller_once_and_while_the_call_runs(pool, gate, eventually, capsys):
    def talk():
        print("begun")
        gate.call(0)
        os.write(2, b"from C\n")
        print("é" * 100_000, end="")

    future, heard = pool.submit(talk), []
    eventually(lambda: heard.append(capsys.readouterr().out) or "".join(heard) == "begun\n")
    gate.open()
    future.result()
    assert capsys.readouterr() == ("é" * 100_000, "from C\n")


@pytest.mark.parametrize("options", [{}, {"chunksize": 7}, {"buffersize": 3}])
def test_map_keeps_the_order(pool, options):
    assert list(pool.map(pow, range(50), [2] * 60, **options)) == [n * n for n in range(50)]


def test_more_calls_than_a_master_takes_at_once_all_end(pool):
    futures = {pool.submit(abs, -n): n for n in range(10_000)}
    assert all(it.result() == futures[it] for it in concurrent.futures.as_completed(futures))


def test_it_serves_asyncio(pool):
    async def both():
        loop = asyncio.get_running_loop()
        return await asyncio.gather(*(loop.run_in_executor(pool, pow, n, 2) for n in [3, 4]))

    assert asyncio.run(both()) == [9, 16]


@pytest.mark.parametrize("size", [10, 100_000])
def test_a_result_that_cannot_be_unpickled_is_its_futures_exception(pool, size):
    class Spoilt:
        def __reduce__(self):
            return int, ("x" * size,)

    async def call():
        await asyncio.get_running_loop().run_in_executor(pool, Spoilt)

    with pytest.raises(ValueError, match="invalid literal"):
        asyncio.run(call())


def test_a_callback_may_shut_the_executor_down(gate):
    with taskgrove.Executor(1) as pool:
        futures = [pool.submit(gate.call, n) for n in range(3)]
        futures[0].add_done_callback(lambda _: pool.shutdown())
        gate.open()
    assert [it.result() for it in futures] == [0, 1, 2]


def test_ctrl_c_in_submit_leaves_nothing_to_wait_for(monkeypatch):
    def interrupt(*_):
        raise KeyboardInterrupt

    with taskgrove.Executor() as pool:
        with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
            patch.setattr("taskgrove._session.Session.send", interrupt)
            pool.submit(abs, -1)
        assert pool.submit(abs, -2).result() == 2


def test_a_forked_child_reads_results_and_leaves_its_parents_calls_alone():
    script = """import os, sys, taskgrove
with taskgrove.Executor(1) as pool:
    large = [pool.submit(bytes.__mul__, bytes([n]), 100_000) for n in range(40)]
    pool.submit(len, large).result()
    later = pool.map(abs, range(500))
    next(later)
    child = os.fork()
    assert [it.result()[0] for it in large[:: 1 if child else -1]] == list(range(40))[:: 1 if child else -1]
    if not child:
        sys.exit()
    print(os.wait()[1], sum(later))"""
    assert subprocess.check_output([sys.executable, "-c", script]) == b"0 124750\n"


def test_a_call_that_is_cancelled_never_runs_and_a_running_one_goes_on(gate, eventually):
    with taskgrove.Executor() as pool:
        slots = pool.slots
        futures = [pool.submit(gate.call, n) for n in range(slots + 5)]
        eventually(lambda: len(gate.starts()) == slots == sum(it.running() for it in futures))
        cancelled = [it for it in futures if it.cancel()]
        assert concurrent.futures.wait(futures, timeout=0).done == set(cancelled)
        gate.open()
    assert (len(cancelled), len(gate.starts())) == (5, slots)
    assert all(it.result() == n for n, it in enumerate(futures) if it not in cancelled)
    with pytest.raises(RuntimeError, match="after shutdown"):
        pool.submit(abs, 1)


def has_ended(process):
    """Where process 1 reaps nothing, as in many containers, an ended orphan stays a zombie."""
    try:
        with open(f"/proc/{process}/status") as status:
            return "State:\tZ" in status.read()
    except (FileNotFoundError, ProcessLookupError):
        return True


def test_ctrl_c_stops_the_calls_that_run(gate, eventually):
    with pytest.raises(KeyboardInterrupt), taskgrove.Executor(1) as pool:
        pool.map(gate.call, range(5))
        eventually(gate.starts)
        raise KeyboardInterrupt
    [(_, _, process)] = gate.starts()
    eventually(lambda: has_ended(process))


def test_a_future_stands_for_its_result_at_any_depth(pool):
    three = pool.submit(abs, -3)
    assert pool.submit(lambda a, b: sum(a["n"]) + b, {"n": [three, three]}, b=three).result() == 9
    assert pool.submit(sum, [three, *range(100_000)]).result() == 3 + 99_999 * 50_000
    good, bad = three, pool.submit(diverge)
    for _ in range(1500):
        bad = pool.submit(abs, bad)
    for _ in range(50):
        good = pool.submit(operator.add, good, 1)
    assert (good.result(), type(bad.exception())) == (53, Diverged)


def test_a_large_argument_is_taken_as_it_is_at_each_submit(pool):
    def spoil(array):
        total = array.sum()
        array[:] = -1
        return total

    array = np.ones(500_000)
    before = [pool.submit(spoil, array) for _ in range(8)]
    array[123] = 2
    after = pool.submit(spoil, array)
    assert ({it.result() for it in before}, after.result()) == ({500_000}, 500_001)


def test_large_results_can_be_had_after_shutdown():
    with taskgrove.Executor() as pool:
        future = pool.submit(lambda a: (a.T, a[::2], b"x" * 200_000), np.arange(1e6).reshape(-1, 8))
    turned, halved, text = future.result()
    assert (turned[3, 2], halved[2, 3], text) == (19, 35, b"x" * 200_000)
    assert turned.flags.writeable


def test_a_crash_fails_its_call_alone(pool):
    futures = [pool.submit(lambda n: ctypes.string_at(0) if n == 9 else n, n) for n in range(20)]
    with pytest.raises(taskgrove.CallFailed, match="segmentation fault"):
        futures.pop(9).result()
    assert [it.result() for it in futures] == [n for n in range(20) if n != 9]


def test_a_call_that_fails_runs_again_for_each_retry(pool, gate):
    gate.open()
    assert isinstance(
        pool.with_options(retries=2).submit(lambda: 1 / gate.call(0)).exception(), ZeroDivisionError
    )
    assert len(gate.starts()) == 3


def test_a_call_is_told_its_cores_and_held_to_its_limits(pool, gate):
    threads = [it.submit(os.getenv, "OMP_NUM_THREADS") for it in [pool, pool.with_options(cores=2)]]
    assert [it.result() for it in threads] == ["1", "2"]
    with pytest.raises(taskgrove.CallFailed, match="time"):
        pool.with_options(timeout=0.2).submit(gate.call, 0).result()
    with pytest.raises(taskgrove.CallFailed, match="memory"):
        pool.with_options(memory="100M").submit(lambda: (b"x" * 300_000_000, gate.call(0))).result()


def test_it_is_a_backend_of_joblib_and_a_scheduler_of_dask(pool):
    with joblib.parallel_config(backend="taskgrove"):
        square = joblib.delayed(lambda n: (n * n, "TASKGROVE_NODE" in os.environ))
        assert joblib.Parallel(-1)(map(square, range(99))) == [(n * n, True) for n in range(99)]
    [total] = dask.compute(dask.array.arange(100_000, chunks=9000).sum(), scheduler=pool)
    assert total == 99_999 * 100_000 // 2
