"""Finds the caller's own modules, which no node has installed, and notices when they are reloaded."""

import dis
import functools
import importlib.util
import os
import re
import sys
import sysconfig
from collections.abc import Iterable, Iterator
from importlib.machinery import ModuleSpec, all_suffixes
from pathlib import Path
from types import CodeType

from ._errors import TaskgroveError
from ._sent_modules import Modules

MOST_BYTES = 64 << 20

# Each job's archive has these anyway.
RUNTIME = {"taskgrove", "cloudpickle", "__main__"}

IMPORT = re.compile(
    rb"(?:^|[:;])[ \t]*(?:from[ \t]+(\w+)\S*[ \t]+import|import[ \t]+([^#;\n]+))", re.MULTILINE
)


class OwnModules:
    """Each file is read once, so that an edit changes no call until its module is reloaded here too."""

    def __init__(self) -> None:
        self.files: Modules = {}
        # Grows with each change to `files`.
        self.version = 0
        self._seen = set(RUNTIME)
        # What code has asked for, and could not be imported at the time.
        self._missing: set[str] = set()
        self._stamps: dict[str, object] = {}
        self._loaded = 0

    def update(self, needed: set[str]) -> None:
        """Adds what a call has `needed`. The rest goes along then, since code can import by a string."""
        version = self.version
        if unseen := (needed - self._seen) | (sys.modules.keys() & self._missing):
            self._add(unseen)
        if not version or self.version != version:
            self._add([name for name in list(sys.modules) if "." not in name])
            self.version += 1
        if self._loaded != len(sys.modules) or self.version != version:
            self._loaded = len(sys.modules)
            ours = (name for name in list(sys.modules) if name.partition(".")[0] in self.files)
            self._stamps = dict.fromkeys(ours) | self._stamps
        for name, old in self._stamps.items():
            if old != (new := stamp(name)):
                self._stamps[name] = new
                self._read_again(name)

    def _add(self, names: Iterable[str]) -> None:
        waiting = list(names)
        while waiting:
            name = waiting.pop()
            if name in self._seen:
                continue
            if (spec := find(name)) is None and name not in sys.modules:
                self._missing.add(name)
                continue
            self._missing.discard(name)
            if place := own_place(name, spec):
                folder = place.parent
                files = {str(it.relative_to(folder)): it.read_bytes() for it in code_files(place)}
                self.files[name] = str(folder), files
                self.version += 1
                self._check_size()
                waiting += (it for data in files.values() for it in imports_of_source(data))
            self._seen.add(name)

    def _read_again(self, name: str) -> None:
        top = name.partition(".")[0]
        if top not in self.files or name not in sys.modules:
            return
        (folder, files), place = self.files[top], own_place(top, find(top))
        file = Path(getattr(sys.modules[name], "__file__", None) or "").absolute()
        if file.is_file() and (place is None or place.parent != Path(folder)):
            # It has been imported anew from another folder.
            del self.files[top]
            self._seen.remove(top)
            self.version += 1
            self._add([top])
        elif file.is_file() and file.is_relative_to(folder):
            data, key = file.read_bytes(), str(file.relative_to(folder))
            if files.get(key) != data:
                files[key] = data
                self.version += 1
                self._add(imports_of_source(data))

    def _check_size(self) -> None:
        sizes = {name: sum(map(len, files.values())) for name, (_, files) in self.files.items()}
        if sum(sizes.values()) > MOST_BYTES:
            largest = max(sizes, key=sizes.__getitem__)
            del self.files[largest]
            raise TaskgroveError(
                f"your own modules are over {MOST_BYTES >> 20} MiB; install {largest} instead"
            )


def stamp(name: str) -> object:
    """Changes when a module is loaded again. IPython's `autoreload` may only patch its functions."""
    spec = getattr(sys.modules.get(name), "__spec__", None)
    if (
        "IPython.extensions.autoreload" in sys.modules
        and spec
        and os.path.exists(spec.origin or "")
    ):
        return id(spec), spec, os.stat(spec.origin).st_mtime_ns
    return id(spec), spec


def find(name: str) -> ModuleSpec | None:
    try:
        return importlib.util.find_spec(name)
    except (ImportError, ValueError):
        return None


def own_place(name: str, spec: ModuleSpec | None) -> Path | None:
    """The file or the folder of a top-level module, unless it is installed or has none."""
    files = [spec.origin] if spec and spec.has_location and spec.origin else []
    places = [Path(it).absolute() for it in (spec and spec.submodule_search_locations) or files]
    named = (it for it in places if it.name.partition(".")[0] == name and it.exists())
    return next((place for place in named if not holds_installed(place.parent)), None)


@functools.cache
def holds_installed(folder: Path) -> bool:
    return (
        folder.name in ("site-packages", "dist-packages", "lib-dynload")
        or folder == Path(sysconfig.get_path("stdlib"))
        or any(folder.glob("*.dist-info"))
    )


def code_files(place: Path) -> Iterator[Path]:
    if place.is_file():
        yield place
    for folder, subfolders, files in os.walk(place, followlinks=True):
        subfolders[:] = [it for it in subfolders if it.isidentifier() and it != "__pycache__"]
        found = (Path(folder, it) for it in files if it.endswith(tuple(all_suffixes())))
        yield from filter(Path.is_file, found)


def imports_of_source(source: bytes) -> Iterator[str]:
    for package, names in IMPORT.findall(source):
        for name in [package] if package else re.findall(rb"(?:^|,)\s*(\w+)", names):
            yield name.decode()


@functools.lru_cache(4096)
def imports_of_code(code: CodeType) -> frozenset[str]:
    imports = (it.argval for it in dis.get_instructions(code) if it.opname == "IMPORT_NAME")
    return frozenset(name.partition(".")[0] for name in imports if name)
