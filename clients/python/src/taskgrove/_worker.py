"""What an interpreter on a node runs: it takes calls from the node, one after another.

The node needs no package installed, since each job's archive has this one and cloudpickle.
"""

import contextlib
import mmap
import os
import pickle
import sys
from pathlib import Path
from typing import Any, NamedTuple

from . import _exceptions, _pickling
from ._functions import is_same, state_of
from ._messages import Channel
from ._pickling import Chunks, Packed, pack, unpack
from ._sent_modules import Modules, SentModules

# A smaller blob is read, since each mapping keeps a file open.
MAPPED_BYTES = 1 << 20

# How many functions are kept unpickled.
FUNCTIONS = 256

RETURNED = b'{"ending":"returned","files":[]}'


class Settings(NamedTuple):
    """What a job's interpreters are to have of the caller's process."""

    folder: str
    variables: dict[str, str]
    executable: str
    # Added to `sys.path`, if this is the caller's `executable`.
    path: list[str]
    modules: Modules


class Worker:
    def __init__(self, settings: Settings) -> None:
        self._blobs, self._outbox = sys.argv[1:]
        del sys.argv[1:]
        self._node, self._process = os.environ["TASKGROVE_NODE"], os.getpid()
        self._channel = Channel(os.dup(0))
        with open(os.devnull) as nothing:
            os.dup2(nothing.fileno(), 0)
        self._files: list[str] = []
        self._scratch: str | None = None
        self._left_behind: set[str] = set()
        self._functions: dict[bytes, tuple[Any, list[object] | None]] = {}
        self._adopt(settings)
        self._folder = os.getcwd()

    def _adopt(self, settings: Settings) -> None:
        os.environ.update(settings.variables)
        sys.meta_path.insert(0, SentModules(settings.modules, Path.cwd() / "modules"))
        if sys.executable == settings.executable:
            sys.path[1:1] = [folder for folder in settings.path if folder not in sys.path]
        try:
            os.chdir(settings.folder)
        except OSError:
            self._scratch = os.path.abspath("work")
            os.mkdir(self._scratch)
            os.chdir(self._scratch)

    def serve(self) -> None:
        self._channel.send_json(RETURNED, b"")
        while True:
            try:
                head, data = self._channel.receive()
            except (EOFError, ConnectionError):
                return
            self._answer(Packed(data, head["blobs"]))

    def _answer(self, call: Packed) -> None:
        ending, missing, self._files = "returned", None, []
        try:
            packed = pack(self._run(call), self._store)
        except BaseException as error:  # noqa: BLE001 - the caller raises it
            ending, self._files = "raised", []
            missing = error.name if isinstance(error, ModuleNotFoundError) else None
            packed = pack(_exceptions.describe(without_our_frames(error), self._node), self._store)
        self._warn_of_files()
        if ending == "returned" and not self._files:
            self._channel.send_json(RETURNED, packed.data)
        else:
            head = {"ending": ending, "files": self._files, "missing": missing}
            self._channel.send(head, packed.data)

    def _run(self, call: Packed) -> object:
        try:
            with contextlib.suppress(OSError):
                os.chdir(self._folder)
            reusable, packed, dependencies = unpack(call, self._read)
            # Each may refer to those before it.
            for dependency in dependencies:
                _pickling.dependencies.append(unpack(dependency, self._read))
            function, args, kwargs = unpack(packed, self._read)
            return (self._function(reusable) if reusable else function)(*args, **kwargs)
        finally:
            _pickling.dependencies.clear()
            # A child that the call has forked must not answer too.
            if os.getpid() != self._process:
                os._exit(0)

    def _function(self, pickled: bytes) -> Any:
        """It is unpickled anew if an earlier call has changed any of its variables."""
        function, state = self._functions.get(pickled, (None, None))
        if not is_same(state, state_of(function)):
            if len(self._functions) >= FUNCTIONS:
                self._functions.clear()
            function = pickle.loads(pickled)
            self._functions[pickled] = function, state_of(function)
        return function

    def _read(self, name: str) -> bytearray | mmap.mmap:
        """What a call writes to a mapping stays its own."""
        with open(os.path.join(self._blobs, name), "rb") as file:
            if os.fstat(file.fileno()).st_size < MAPPED_BYTES:
                return bytearray(file.read())
            return mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_COPY)

    def _store(self, chunks: Chunks) -> str:
        self._files.append(str(len(self._files)))
        with open(os.path.join(self._outbox, self._files[-1]), "wb") as file:
            file.writelines(chunks)
        return self._files[-1]

    def _warn_of_files(self) -> None:
        for name in set(os.listdir(self._scratch)) - self._left_behind if self._scratch else ():
            self._left_behind.add(name)
            cause = f"{self._node} does not have your folder; return the data instead"
            print(f"taskgrove: {name!r} will not be kept, since {cause}", file=sys.stderr)


def without_our_frames(error: BaseException) -> BaseException:
    frames = error.__traceback__
    while frames and frames.tb_next and frames.tb_frame.f_globals is globals():
        frames = frames.tb_next
    return error.with_traceback(frames)


def main(pickled_settings: bytes) -> None:
    Worker(pickle.loads(pickled_settings)).serve()
