"""Finds the `taskgrove` command, tells it which cluster is meant, and runs it."""

import json
import os
import re
import shutil
import signal
import site
import subprocess
import sys
import sysconfig
import tempfile
from collections.abc import Sequence
from typing import Any, NamedTuple

from ._errors import TaskgroveError

File = str | os.PathLike[str]


class Command(NamedTuple):
    """The start of a command line, and the environment to run it in."""

    words: list[str]
    variables: dict[str, str]

    @classmethod
    def find(cls, *flags: str) -> "Command":
        """A wheel puts it beside the interpreter, which a notebook's path often lacks."""
        folders = [sysconfig.get_path("scripts"), *os.get_exec_path(), f"{site.getuserbase()}/bin"]
        if not (program := shutil.which("taskgrove", path=os.pathsep.join(folders))):
            raise TaskgroveError("this needs the `taskgrove` command, which is not on the path")
        return cls([program, *flags], dict(os.environ))

    @classmethod
    def with_token(cls, urls: Sequence[str], token: str | None, ca_file: File | None) -> "Command":
        flags = [f"--api={url}" for url in urls]
        flags += [] if ca_file is None else [f"--ca-file={os.fspath(ca_file)}"]
        command = cls.find(*flags)
        command.variables.update({"TASKGROVE_TOKEN": token} if token else {})
        return command

    def run(self, *words: str, stdin: bytes = b"", echo: bool = False) -> tuple[Any, str | None]:
        """Returns any JSON that it prints, and its error if it fails. `echo` shows its remarks."""
        with tempfile.TemporaryFile() as given, tempfile.TemporaryFile() as printed:
            given.write(stdin)
            given.seek(0)
            with subprocess.Popen(
                [*self.words, "--json", *words],
                env=self.variables,
                stdin=given,
                stdout=printed,
                stderr=subprocess.PIPE,
                # It is to hear of Ctrl-C once, whether that comes from a terminal or a notebook.
                start_new_session=True,
            ) as process:
                remarks = read_remarks(process, echo)
            printed.seek(0)
            result = json.loads(printed.read() or "null")
        return result, error_of(remarks) if process.returncode else None

    def result(self, *words: str) -> Any:
        result, error = self.run(*words)
        if error:
            raise TaskgroveError(error)
        return result


def read_remarks(process: "subprocess.Popen[bytes]", echo: bool) -> bytes:
    assert process.stderr
    remarks = bytearray()
    try:
        for line in process.stderr:
            remarks += line
            if line.startswith(b"warning: ") or (echo and not line.startswith(b"error: ")):
                print(line.decode(errors="replace"), end="", file=sys.stderr)
    except BaseException:
        process.send_signal(signal.SIGINT)
        process.stderr.read()
        raise
    return bytes(remarks)


def error_of(stderr: bytes) -> str:
    """What a command that has failed says of that."""
    text = stderr.decode(errors="replace").strip()
    return (
        re.sub(r"(?ms)\A.*?^error: ", "", text)
        or "the `taskgrove` command has ended without a word"
    )
