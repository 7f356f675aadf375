"""Three unlike nodes: lab-1 has this Python, lab-2 one without packages, and lab-3 an older one."""

import os
import subprocess
import sys
import zipfile

import numpy as np
import pytest
import taskgrove

SCRIPT = """\
# /// script
# dependencies = ["taskgrove", "answer==4.2"]
# ///
import taskgrove

def ask(_):
    import answer
    return answer.VALUE

with taskgrove.Executor() as pool:
    print(*set(pool.map(ask, range(20))))
"""


@pytest.fixture(scope="module")
def index():
    """The nodes' `uv` installs from this folder alone."""
    os.makedirs("wheels", exist_ok=True)
    with zipfile.ZipFile("wheels/answer-4.2-py3-none-any.whl", "w") as wheel:
        wheel.writestr("answer.py", "VALUE = 42")
        wheel.writestr(
            "answer-4.2.dist-info/METADATA", "Metadata-Version: 2.1\nName: answer\nVersion: 4.2\n"
        )
        wheel.writestr(
            "answer-4.2.dist-info/WHEEL",
            "Wheel-Version: 1.0\nRoot-Is-Purelib: true\nTag: py3-none-any\n",
        )
        wheel.writestr("answer-4.2.dist-info/RECORD", "")


def test_unfit_nodes_are_named_and_their_calls_run_elsewhere(gate, eventually, recwarn):
    with taskgrove.Executor() as pool:
        futures = [pool.submit(lambda n: np.square(gate.call(n)), n) for n in range(30)]
        eventually(lambda: len(recwarn) >= 2)
        gate.open()
        assert [it.result() for it in futures] == [n * n for n in range(30)]
    assert {node for _, node, _ in gate.starts()} == {"lab-1"}
    lacking, older = sorted(str(it.message) for it in recwarn)
    assert "lab-2" in lacking and "no module numpy" in lacking
    assert "lab-3" in older and "its Python is 3.6" in older


@pytest.mark.filterwarnings("ignore::RuntimeWarning")
def test_a_call_fails_by_name_when_no_node_has_its_package(pool):
    with pytest.raises((ModuleNotFoundError, taskgrove.CallFailed), match="absent"):
        pool.submit(__import__, "absent").result()
    assert pool.submit(abs, -1).result() == 1


def test_nodes_build_the_environment_of_a_scripts_header_once(index, tmp_path):
    (tmp_path / "script.py").write_text(SCRIPT, newline="\r\n")
    assert subprocess.check_output([sys.executable, tmp_path / "script.py"]) == b"42\n"
    os.remove("wheels/answer-4.2-py3-none-any.whl")
    with taskgrove.Executor(requirements=["answer==4.2"]) as pool:
        assert pool.submit(lambda: __import__("answer").VALUE).result() == 42


@pytest.mark.filterwarnings("ignore::RuntimeWarning")
def test_requirements_that_cannot_be_met_fail_with_the_reason(index):
    with (
        taskgrove.Executor(requirements=["answer==9"]) as pool,
        pytest.raises(taskgrove.CallFailed, match="lab-1: uv cannot .*answer"),
    ):
        pool.submit(abs, 1).result()
