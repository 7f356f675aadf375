"""Has pytest run those of joblib's tests that take a backend, with ours in the place of `loky`."""

from typing import Any

import taskgrove  # noqa: F401 - this registers the backend
from joblib.test import test_parallel

# The scripts that some tests run must register it too.
for name, script in list(vars(test_parallel).items()):
    if "SCRIPT" in name and isinstance(script, str):
        setattr(test_parallel, name, f"import taskgrove\n{script}")


def pytest_collection_modifyitems(items: list[Any]) -> None:
    items[:] = [
        it
        for it in items
        if hasattr(it, "callspec") and it.callspec.params.get("backend") == "loky"
    ]
    for item in items:
        item.callspec.params["backend"] = "taskgrove"
