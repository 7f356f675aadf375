"""Brings a call's exception back as itself, with the traceback that it had on its node."""

import contextlib
import linecache
import pickle
import re
import traceback

import cloudpickle

from ._errors import CallFailed
from ._pickling import loads

# A traceback's text, and the exception's pickle.
Described = tuple[str, bytes]

# A frame of a traceback that has no line of source below it.
BARE_FRAME = re.compile(r'^( +)File "(.+)", line (\d+), in .*\n(?!\1  )', re.MULTILINE)


class RemoteTraceback(Exception):
    """The cause of each exception that a call has raised."""


def describe(error: BaseException, node: str) -> Described:
    text = f"on {node}\n" + "".join(traceback.format_exception(error))
    for candidate in (error, Copy(error, error.args), Copy(error, (message(error),))):
        with contextlib.suppress(Exception):
            pickled = cloudpickle.dumps(candidate)
            if message(loads(pickled)) == message(error) or candidate is not error:
                return text, pickled
    return text, b""


def restore(described: Described) -> BaseException:
    text, pickled = described
    try:
        error: BaseException = loads(pickled)
    except Exception:  # noqa: BLE001 - its class may exist only on the node
        error = CallFailed(f"it raised {text.rstrip().splitlines()[-1]}")
    # This also works for an exception whose class is frozen.
    object.__setattr__(
        error, "__cause__", RemoteTraceback(BARE_FRAME.sub(with_source, text).rstrip())
    )
    return error


def with_source(frame: re.Match[str]) -> str:
    """Only the caller has the text of its script, or of its notebook's cells."""
    line = linecache.getline(frame[2], int(frame[3])).strip()
    return f"{frame[0]}{frame[1]}  {line}\n" if line else frame[0]


def message(error: BaseException) -> str:
    return "".join(traceback.format_exception_only(error)).partition(": ")[2].rstrip()


class Copy:
    """Pickles an exception without its constructor, which often takes other arguments than `args`."""

    def __init__(self, error: BaseException, args: tuple[object, ...]) -> None:
        self._error, self._args = error, args

    def __reduce__(self) -> tuple[object, ...]:
        fields = {name: it for name, it in vars(self._error).items() if can_be_pickled(it)}
        return rebuild, (type(self._error), self._args, fields)


def can_be_pickled(value: object) -> bool:
    try:
        pickle.loads(cloudpickle.dumps(value))
    except Exception:  # noqa: BLE001 - any error is a no
        return False
    return True


def rebuild(
    cls: type[BaseException], args: tuple[object, ...], fields: dict[str, object]
) -> object:
    error = cls.__new__(cls, *args)
    object.__setattr__(error, "args", args)
    vars(error).update(fields)
    return error
