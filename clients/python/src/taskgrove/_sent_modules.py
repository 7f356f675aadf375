"""Imports the caller's own modules on a node, with just the code that the caller has sent."""

import os
from collections.abc import Sequence
from importlib.machinery import ModuleSpec, PathFinder, SourceFileLoader
from pathlib import Path
from types import CodeType

# For each top-level module, the folder that it lies in, and its files.
Modules = dict[str, tuple[str, dict[str, bytes]]]


class SentModules:
    """A module stays in its folder, beside its data, if that has the same files here. Otherwise it is copied."""

    def __init__(self, modules: Modules, copies: Path) -> None:
        self._modules, self._copies = modules, copies

    def find_spec(self, name: str, path: Sequence[str] | None, *_: object) -> ModuleSpec | None:
        top = name.partition(".")[0]
        if top not in self._modules:
            return None
        spec = PathFinder.find_spec(name, [self._place(top)] if name == top else path)
        if spec and isinstance(spec.loader, SourceFileLoader):
            folder, files = self._modules[top]
            if (source := files.get(os.path.relpath(spec.loader.path, folder))) is not None:
                spec.loader = SentSource(name, spec.loader.path, source)
        return spec

    def _place(self, top: str) -> str:
        folder, files = self._modules[top]
        if all(has_bytes(Path(folder, file), data) for file, data in files.items()):
            return folder
        for file, data in files.items():
            (copy := self._copies / top / file).parent.mkdir(parents=True, exist_ok=True)
            copy.write_bytes(data)
        return str(self._copies / top)


class SentSource(SourceFileLoader):
    """Reads neither the file, which may have been edited by now, nor its compiled form."""

    def __init__(self, name: str, path: str, source: bytes) -> None:
        super().__init__(name, path)
        self._source = source

    def get_code(self, fullname: str) -> CodeType:
        return self.source_to_code(self._source, self.path)


def has_bytes(file: Path, data: bytes) -> bool:
    try:
        return file.read_bytes() == data
    except OSError:
        return False
