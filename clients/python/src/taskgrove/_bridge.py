"""The `taskgrove` process by which an executor speaks to its cluster, or which is its cluster."""

import json
import os
import socket
import subprocess
import tempfile
import weakref
from typing import IO, Any

from ._command import Command, error_of
from ._errors import TaskgroveError
from ._messages import Channel
from ._pickling import Chunks

# The version of the messages. The command refuses any but its own.
INTERFACE = 1


class Connection(Channel):
    def __init__(self, address: str) -> None:
        with socket.socket(socket.AF_UNIX) as connected:
            # The program may have set a default, which would make reads fail.
            connected.settimeout(None)
            connected.connect(address)
            self._descriptor = connected.detach()
        super().__init__(self._descriptor)

    def ask(self, question: object, tail: bytes = b"") -> Any:
        self.send(question, tail)
        return self.answer()[0]

    def answer(self) -> tuple[Any, bytes]:
        head, tail = self.receive()
        if "Err" in head:
            raise TaskgroveError(head["Err"])
        return head["Ok"], tail

    def close(self) -> None:
        super().close()
        os.close(self._descriptor)


class Bridge:
    """The process ends when this is closed or collected, and when this process dies."""

    # Whether this process is a forked child of the one that has made it.
    is_inherited = False

    def __init__(self, command: Command, most_at_once: int | None) -> None:
        cap = [f"--most-at-once={most_at_once}"] if most_at_once else []
        with tempfile.TemporaryFile() as errors:
            process = subprocess.Popen(
                [*command.words, "executor", f"--interface={INTERFACE}", *cap],
                env=command.variables,
                stdin=subprocess.PIPE,
                stdout=subprocess.PIPE,
                stderr=errors,
                # Ctrl-C is for the caller to act on.
                start_new_session=True,
            )
            assert process.stdin and process.stdout
            self._idle: list[Connection] = []
            self._stdin = process.stdin
            self.close = weakref.finalize(self, end, process, process.stdin, self._idle)
            self.close.atexit = False
            OPEN.add(self)
            with process.stdout:
                greeting = process.stdout.readline()
            if not greeting:
                self.close()
                errors.seek(0)
                raise TaskgroveError(error_of(errors.read()))
        facts = json.loads(greeting)
        self._address: str = facts["socket"]
        self._folder: str = facts["folder"]
        self.is_local: bool = facts["is_local"]

    def connect(self) -> Connection:
        return Connection(self._address)

    def ask(self, question: object) -> Any:
        """Any number of threads may ask at once."""
        try:
            connection = self._idle.pop()
        except IndexError:
            connection = self.connect()
        try:
            answer = connection.ask(question)
        except BaseException:
            connection.close()
            raise
        self._idle.append(connection)
        return answer

    def write(self, chunks: Chunks) -> str:
        """Makes a file for the process to take."""
        descriptor, path = tempfile.mkstemp(dir=self._folder)
        try:
            with open(descriptor, "wb") as file:
                file.writelines(chunks)
        except BaseException:
            os.remove(path)
            raise
        return path

    def read(self, blob: str) -> bytearray:
        with open(path := self.ask({"fetch": blob}), "rb") as file:
            os.remove(path)
            file.readinto(data := bytearray(os.fstat(file.fileno()).st_size))
        return data

    def on_fork(self) -> None:
        """A child must not take its parent's answers, end its process, or keep that running."""
        self.is_inherited = True
        self.close.detach()
        self._stdin.close()
        while self._idle:
            self._idle.pop().close()


def end(process: "subprocess.Popen[bytes]", stdin: IO[bytes], idle: list[Connection]) -> None:
    # A child that C code has forked may hold the pipe open.
    process.terminate()
    stdin.close()
    process.wait()
    while idle:
        idle.pop().close()


OPEN: "weakref.WeakSet[Bridge]" = weakref.WeakSet()


def on_fork() -> None:
    for bridge in OPEN:
        bridge.on_fork()


os.register_at_fork(after_in_child=on_fork)
