"""CPython's tests of what every executor does, on ours."""

import os
import sys
import unittest
from typing import Any

import taskgrove
from test import test_concurrent_futures as theirs
from test.support.script_helper import assert_python_ok


def run_with_our_executor(flag: str, script: str, *args: str) -> Any:
    """Some tests write a script that imports the executor from the standard library."""
    script = script.replace(
        "from concurrent.futures import Executor", "from taskgrove import Executor"
    )
    return assert_python_ok(flag, script, *args, PYTHONPATH=os.environ["PYTHONPATH"])


theirs.assert_python_ok = run_with_our_executor
MIXINS = (
    theirs.ExecutorTest,
    theirs.ExecutorShutdownTest,
    theirs.WaitTests,
    theirs.AsCompletedTests,
)
BASES = (theirs.ExecutorMixin, *MIXINS, theirs.BaseTestCase)
Tests = type("Tests", BASES, {"executor_type": taskgrove.Executor})

if __name__ == "__main__":
    unittest.main(argv=[sys.argv[0], "--verbose"], exit=False)
