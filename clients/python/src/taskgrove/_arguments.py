"""Pickles a call: notes the futures and the modules that it needs, and sends each large value once."""

import functools
import pickle
import sys
import threading
import zlib
from collections import OrderedDict
from collections.abc import Callable, Iterable, Sequence
from types import BuiltinFunctionType, CodeType, FunctionType, ModuleType
from typing import Any, NamedTuple
from weakref import WeakValueDictionary

import cloudpickle
import xxhash

from . import _pickling
from ._calls import CallFuture
from ._functions import is_same, name_of, state_of
from ._modules import imports_of_code
from ._pickling import ATOMS, INLINE_BYTES, OWN_CLASSES, Chunks, Pickled, TooLarge
from ._session import Kept, Session

# How many functions' pickles are kept, and how large each may be.
FUNCTIONS = 256
FUNCTION_BYTES = 16 << 10

# So many large arguments, of so many bytes, stay in the cluster though no call needs them any more.
RECENT = 64
RECENT_BYTES = 2 << 30

# Unpickled twice, each of these is either one object again, or two that cannot come to differ.
UNCHANGING = (*ATOMS, tuple, type, BuiltinFunctionType, FunctionType, ModuleType, CallFuture)


class Needs:
    """What has been met in pickling one call."""

    __slots__ = ("dependencies", "modules", "places")

    def __init__(self) -> None:
        # Futures, and the arguments that are pickled apart.
        self.dependencies: list[CallFuture[Any] | Pickled] = []
        self.places: dict[int, int] = {}
        self.modules: set[str] = set()

    def place_of(self, dependency: "CallFuture[Any] | Pickled") -> int:
        if id(dependency) not in self.places:
            self.places[id(dependency)] = len(self.dependencies)
            self.dependencies.append(dependency)
        return self.places[id(dependency)]

    def pickle(self, value: object, most_bytes: float = float("inf")) -> Pickled:
        Pickler(file := Pickled(most_bytes), self).dump(value)
        return file


class Pickler(cloudpickle.Pickler):  # type: ignore[misc]
    def __init__(self, file: Pickled, needs: Needs) -> None:
        super().__init__(file, 5, file.is_in_band)
        self._needs = needs

    def reducer_override(self, value: Any) -> Any:
        kind, needs = type(value), self._needs
        if kind is CallFuture or kind is Pickled:
            return _pickling.dependency, (needs.place_of(value),)
        if kind is CodeType:
            needs.modules |= imports_of_code(value)
            return _pickling.code, (value.co_filename, *self.dispatch_table[CodeType](value))
        if kind is ModuleType:
            needs.modules.add(value.__name__.partition(".")[0])
        elif kind is FunctionType or kind is BuiltinFunctionType or issubclass(kind, type):
            needs.modules.add(str(value.__module__).partition(".")[0])
        reduced = super().reducer_override(value)
        if reduced is not NotImplemented and issubclass(kind, type):
            OWN_CLASSES.add(value)
        return reduced


class Function(NamedTuple):
    name: str
    # Its pickle, if a node may unpickle that once for many calls. Otherwise it goes with the arguments.
    reusable: bytes | None = None
    modules: frozenset[str] = frozenset()
    state: Sequence[object] = ()


class Functions:
    def __init__(self) -> None:
        self._known: dict[int, Function] = {}
        self._loaded = 0

    def describe(self, function: object) -> Function:
        if (state := state_of(function)) is None:
            return Function(name_of(function))
        # A pickle names the submodules that have been imported of the packages that it uses.
        if self._loaded != len(sys.modules) or len(self._known) >= FUNCTIONS:
            self._known, self._loaded = {}, len(sys.modules)
        known = self._known.get(id(function))
        if known is None or not is_same(known.state, state):
            try:
                reusable = b"".join((needs := Needs()).pickle(function, FUNCTION_BYTES).chunks)
            except TooLarge:
                return Function(name_of(function))
            known = Function(name_of(function), reusable, frozenset(needs.modules), state)
            self._known[id(function)] = known
        return known


@functools.lru_cache(FUNCTIONS)
def tag_of(function: str, modules: frozenset[str]) -> int:
    """Calls with the same tag are taken to need the same packages."""
    return zlib.crc32(" ".join([function, *sorted(modules)]).encode(errors="replace"))


def pickle_call(
    function: object, args: Sequence[object], kwargs: dict[str, object]
) -> tuple[Pickled, Needs]:
    """A large argument is pickled apart from the others, and so is the same whatever they are."""
    needs = Needs()
    try:
        if function is None and not kwargs and ATOMS.issuperset(map(type, args)):
            pickle.dump((None, args, kwargs), file := Pickled(INLINE_BYTES), 5)
            return file, needs
        return needs.pickle((function, args, kwargs), INLINE_BYTES), needs
    except TooLarge:
        pass
    apart = pickle_apart([function, *args, *kwargs.values()], needs)
    function, *args = (apart.get(id(it), it) for it in [function, *args])
    named = {name: apart.get(id(it), it) for name, it in kwargs.items()}
    return needs.pickle((function, args, named)), needs


def pickle_apart(values: list[object], needs: Needs) -> dict[int, Pickled]:
    """The pickles of the large values, by their identities.

    Values that have an object in common are left out, since two pickles would make two of it.
    """
    large: dict[int, tuple[Pickled, Iterable[int]]] = {}
    met: dict[int, tuple[int, object]] = {}
    common: set[int] = set()
    for identity, value in {id(it): it for it in values}.items():
        (pickler := Pickler(file := Pickled(), needs)).dump(value)
        objects = pickler.memo.copy()
        common.update(it for it in objects.keys() & met.keys() if not may_be_doubled(met[it][1]))
        met |= objects
        if file.size > INLINE_BYTES / 4:
            large[identity] = file, objects
    return {it: file for it, (file, objects) in large.items() if common.isdisjoint(objects)}


def may_be_doubled(value: object) -> bool:
    """Whether it does no harm to unpickle a value twice. What it holds is asked about separately."""
    return isinstance(value, UNCHANGING) or type(value).__module__ == "numpy.dtypes"


# The blobs of the arrays that one call of `map` has met, by the arrays' identities.
Seen = dict[tuple[int, int], tuple[object, Kept]]


class Uploads:
    """Values are known by their bytes, so an array that has been changed is sent again."""

    def __init__(self) -> None:
        self._in_use: WeakValueDictionary[bytes, Kept] = WeakValueDictionary()
        self._recent: OrderedDict[bytes, tuple[Kept, int]] = OrderedDict()
        self._lock = threading.Lock()

    def store(
        self, session: Session, kept: list[Kept], seen: Seen | None = None
    ) -> Callable[[Chunks], str]:
        """Gives a function that has the cluster keep a blob, for as long as `kept` does."""

        def store(chunks: Chunks) -> str:
            array = chunks[0] if len(chunks) == 1 else None
            if (
                seen is None
                or not isinstance(array, memoryview)
                or array.nbytes == _pickling.PAGE_BYTES
            ):
                kept.append(self._keep(session, chunks))
            else:
                if (key := (id(array.obj), array.nbytes)) not in seen:
                    seen[key] = array.obj, self._keep(session, chunks)
                kept.append(seen[key][1])
            return kept[-1].blobs[0]

        return store

    def forget(self) -> None:
        with self._lock:
            self._recent.clear()

    def _keep(self, session: Session, chunks: Chunks) -> Kept:
        digest = digest_of(chunks)
        with self._lock:
            if (kept := self._in_use.get(digest)) is None or kept.session.failure:
                kept = self._in_use[digest] = session.keep(chunks)
            self._recent[digest] = kept, sum(map(len, chunks))
            self._recent.move_to_end(digest)
            while (
                len(self._recent) > RECENT
                or sum(it[1] for it in list(self._recent.values())[:-1]) > RECENT_BYTES
            ):
                self._recent.popitem(last=False)
        return kept


def digest_of(chunks: Iterable[bytes | memoryview]) -> bytes:
    hasher = xxhash.xxh3_128()
    for chunk in chunks:
        hasher.update(chunk)
    return hasher.digest()
