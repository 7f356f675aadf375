"""Tells when a function would be pickled just as it was before, since that costs more than a quick call."""

import functools
import operator
import sys
from collections.abc import Sequence
from types import BuiltinFunctionType, CodeType, FunctionType, ModuleType

import cloudpickle

from ._pickling import ATOMS


def state_of(function: object) -> list[object] | None:
    """The objects that its pickle is made from. There is no answer if any of them can be changed."""
    state, waiting, seen = [], [function], set()
    while waiting:
        state.append(part := waiting.pop())
        if type(part) in ATOMS or id(part) in seen or is_importable(part):
            continue
        seen.add(id(part))
        if type(part) is tuple:
            waiting += part
        elif type(part) is FunctionType and not part.__dict__:
            state += (part.__code__, part.__qualname__)
            names = part.__globals__
            waiting += (names[name] for name in global_names(part.__code__) if name in names)
            waiting += (part.__defaults__, *(part.__kwdefaults__ or {}).values())
            try:
                waiting += (cell.cell_contents for cell in part.__closure__ or ())
            except ValueError:
                return None
        else:
            return None
    return state


def is_same(old: Sequence[object] | None, new: Sequence[object] | None) -> bool:
    """Compares two answers of `state_of`."""
    return bool(old and new and len(old) == len(new) and all(map(operator.is_, old, new)))


def is_importable(value: object) -> bool:
    """Whether it is pickled as its name."""
    if isinstance(value, ModuleType):
        return sys.modules.get(value.__name__) is value and not is_sent_whole(value.__name__)
    if not isinstance(value, FunctionType | BuiltinFunctionType | type):
        return False
    found = getattr(sys.modules.get(value.__module__), value.__qualname__, None)
    return found is value and not is_sent_whole(value.__module__)


def is_sent_whole(module: str) -> bool:
    registered = cloudpickle.list_registry_pickle_by_value()
    return module == "__main__" or any(f"{module}.".startswith(f"{it}.") for it in registered)


@functools.lru_cache(4096)
def global_names(code: CodeType) -> tuple[str, ...]:
    """With the names of attributes, which do no harm."""
    inner = (global_names(it) for it in code.co_consts if isinstance(it, CodeType))
    return sum(inner, code.co_names)


def name_of(function: object) -> str:
    while isinstance(function, functools.partial):
        function = function.func
    return str(getattr(function, "__name__", type(function).__name__))
