"""What the tests of `Executor` share. `tests/python.rs` runs them, with and without a cluster."""

import os
import time
from pathlib import Path

import pytest
import taskgrove

PATIENCE_SECONDS = 90


@pytest.fixture(scope="module")
def pool():
    with taskgrove.Executor() as pool:
        yield pool


@pytest.fixture
def eventually():
    def eventually(holds):
        deadline = time.monotonic() + PATIENCE_SECONDS
        while not holds():
            assert time.monotonic() < deadline
            time.sleep(0.01)

    return eventually


@pytest.fixture
def gate(tmp_path):
    """Its calls note their starts, and run until it is opened."""

    class Gate:
        def call(self, value):
            with open(tmp_path / "starts", "a") as starts:
                print(value, os.environ["TASKGROVE_NODE"], os.getpid(), file=starts)
            while not (tmp_path / "open").exists():
                time.sleep(0.01)
            return value

        def starts(self):
            return [line.split() for line in (tmp_path / "starts").read_text().splitlines()]

        def open(self):
            (tmp_path / "open").touch()

    (tmp_path / "starts").touch()
    yield Gate()
    Gate().open()


@pytest.fixture
def own_folder(monkeypatch, request):
    """A folder of the caller's own modules, which no node of a cluster can see."""
    folder = Path("hidden", request.node.name).absolute()
    folder.mkdir(parents=True)
    monkeypatch.syspath_prepend(folder)
    monkeypatch.chdir(folder)
    return folder
