"""Makes the zip file that a job's interpreters run."""

import io
import os
import pickle
import sys
import zipfile
from pathlib import Path

import cloudpickle

from ._modules import OwnModules, holds_installed
from ._worker import Settings

VERSION = f"{sys.version_info.major}.{sys.version_info.minor}"

# Any Python must be able to run the first lines. The node reports the last line of its errors.
MAIN = """
import sys
if sys.version_info[:2] != {version!r}:
    sys.exit("its Python is %d.%d, and the caller's is {name}" % sys.version_info[:2])
if __name__ == "__main__":
    from taskgrove import _worker
    _worker.main(__loader__.get_data("settings"))
"""


def make_archive(modules: OwnModules, variables: dict[str, str], is_local: bool) -> bytes:
    # On another machine, the caller's own folders may hold older code.
    folders = [Path(it).absolute() for it in sys.path]
    path = [str(it) for it in folders if is_local or holds_installed(it)]
    settings = Settings(os.getcwd(), variables, sys.executable, path, modules.files)
    files = {
        "__main__.py": MAIN.format(version=sys.version_info[:2], name=VERSION).encode(),
        "settings": pickle.dumps(settings),
    }
    for package in (Path(__file__).parent, Path(cloudpickle.__file__).parent):
        files |= {
            f"{package.name}/{it.name}": it.read_bytes() for it in sorted(package.glob("*.py"))
        }
    # It is not compressed, so that it can be searched for the cluster key.
    with zipfile.ZipFile(archive := io.BytesIO(), "w") as packer:
        for name, data in files.items():
            packer.writestr(zipfile.ZipInfo(name), data)
    return archive.getvalue()
