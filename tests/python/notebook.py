"""Runs a notebook whose grid search goes on while its master is killed."""

import json
import os
import signal
import subprocess
import threading
import time
from pathlib import Path

import nbclient
from nbformat.v4 import new_code_cell, new_notebook

CELLS = [
    """
import os, time
import joblib, taskgrove
from sklearn.datasets import load_digits
from sklearn.model_selection import GridSearchCV
from sklearn.svm import SVC
""",
    """
def accuracy(model, X, y):
    if node := os.environ.get("TASKGROVE_NODE"):
        open(f"{node}.scored", "w").close()
        while not os.path.exists("killed"):
            time.sleep(0.01)
    return model.score(X, y)

def search(**options):
    grid = {"C": [0.1, 1, 10], "gamma": [1e-4, 1e-3, 1e-2]}
    found = GridSearchCV(SVC(), grid, scoring=accuracy, cv=3, **options)
    return found.fit(*load_digits(return_X_y=True)).cv_results_["mean_test_score"].tolist()
""",
    """
with joblib.parallel_config(backend="taskgrove"):
    scores = search(n_jobs=-1)
""",
    "scores == search(), len(scores), max(scores) > 0.95",
]


def kill_the_master_once_all_nodes_compute():
    while len(list(Path().glob("*.scored"))) < 3:
        time.sleep(0.01)
    master = json.loads(subprocess.check_output(["taskgrove", "status", "--json"]))["master"]
    os.kill(json.loads(os.environ["NODE_PROCESSES"])[master], signal.SIGKILL)
    Path("killed").touch()


threading.Thread(target=kill_the_master_once_all_nodes_compute, daemon=True).start()
notebook = nbclient.execute(new_notebook(cells=list(map(new_code_cell, CELLS))), timeout=200)
print(notebook.cells[-1].outputs[0].data["text/plain"])
