"""Turns values into a few bytes and the blobs that those refer to, and back.

An array's memory goes into a blob as it is, so that a node can map it and need not copy it.
"""

import io
import pickle
from collections.abc import Callable, Iterator, Sequence
from mmap import mmap
from types import CodeType
from typing import Any, NamedTuple
from weakref import WeakSet

import cloudpickle

# A larger pickle or array is a blob.
INLINE_BYTES = 64 << 10
# Each blob costs a file and a transfer. So past this many arrays in one value, only huge ones are.
ARRAY_BLOBS = 64
HUGE_BYTES = 8 << 20
# A blob may have 1 GiB, with the few bytes that are added to its end.
PAGE_BYTES = (1 << 30) - 4096

# Begins a value that has blobs, and no pickle.
ENVELOPE = b"E"

# Plain `pickle` is quicker for these, and does the same.
ATOMS = frozenset({type(None), bool, int, float, complex, str, bytes})

Chunks = Sequence[bytes | memoryview]
# Makes a blob of the chunks, and returns its name.
Store = Callable[[Chunks], str]
# Gives the bytes of the blob of this name, in memory that the value may keep and change.
Read = Callable[[str], bytearray | mmap]


class Packed(NamedTuple):
    data: bytes
    # `data` refers to these by their places, since a node names a blob only once it is written.
    blobs: Sequence[str] = ()


class TooLarge(Exception):
    """A pickle has passed the size that it was allowed."""


class Pickled:
    """A file that a pickler writes to. It keeps the large pieces, and copies none."""

    def __init__(self, most_bytes: float = float("inf")) -> None:
        self.chunks: list[bytes | memoryview] = []
        self.arrays: list[memoryview] = []
        self.size = 0
        self._most_bytes = most_bytes

    def write(self, chunk: bytes | bytearray | pickle.PickleBuffer) -> None:
        view = chunk if isinstance(chunk, bytes) else pickle.PickleBuffer(chunk).raw()
        self.chunks.append(view)
        self.size += len(view)
        if self.size > self._most_bytes:
            raise TooLarge

    def is_in_band(self, array: pickle.PickleBuffer) -> bool:
        view = array.raw()
        if len(view) < (INLINE_BYTES if len(self.arrays) < ARRAY_BLOBS else HUGE_BYTES):
            return True
        self.arrays.append(view)
        return False

    def pack(self, store: Store) -> Packed:
        if self.size <= INLINE_BYTES and not self.arrays:
            return Packed(b"".join(self.chunks))
        blobs: list[str] = []

        def spill(chunks: Chunks) -> tuple[int, int]:
            first = len(blobs)
            blobs.extend(map(store, pages(chunks)))
            return first, sum(map(len, chunks))

        stream = b"".join(self.chunks) if self.size <= INLINE_BYTES else spill(self.chunks)
        parts = [stream, *(spill([array]) for array in self.arrays)]
        return Packed(ENVELOPE + pickle.dumps(parts), blobs)


def pages(chunks: Chunks) -> Iterator[Chunks]:
    page: list[bytes | memoryview] = []
    room = PAGE_BYTES
    for chunk in chunks:
        while len(chunk) > room:
            yield [*page, memoryview(chunk)[:room]]
            page, chunk, room = [], memoryview(chunk)[room:], PAGE_BYTES
        page.append(chunk)
        room -= len(chunk)
    yield page


def pack(value: object, store: Store) -> Packed:
    file = Pickled()
    pickler = pickle.Pickler if type(value) in ATOMS else cloudpickle.Pickler
    pickler(file, 5, buffer_callback=file.is_in_band).dump(value)
    return file.pack(store)


def unpack(packed: Packed, read: Read) -> Any:
    data, blobs = packed
    if not data.startswith(ENVELOPE):
        return loads(data)

    def resolve(part: bytes | tuple[int, int]) -> bytes | memoryview:
        if isinstance(part, bytes):
            return part
        first, size = part
        if size <= PAGE_BYTES:
            return memoryview(read(blobs[first]))[:size]
        whole = memoryview(bytearray(size))
        for name, start in zip(blobs[first:], range(0, size, PAGE_BYTES), strict=False):
            page = whole[start : start + PAGE_BYTES]
            page[:] = memoryview(read(name))[: len(page)]
        return whole

    stream, *arrays = map(resolve, pickle.loads(data[len(ENVELOPE) :]))
    return loads(stream, arrays)


def loads(stream: bytes | memoryview, arrays: Chunks = ()) -> Any:
    if isinstance(stream, bytes) and SET_CLASS_STATE.encode() not in stream:
        return pickle.loads(stream, buffers=arrays)
    return Unpickler(io.BytesIO(stream), buffers=arrays).load()


# What cloudpickle calls to fill in a class that was pickled by value.
SET_CLASS_STATE = "_class_setstate"

# The classes that this process has defined and pickled by value.
OWN_CLASSES: "WeakSet[type]" = WeakSet()


class Unpickler(pickle.Unpickler):
    """Leaves our own classes as they are, when their instances come back.

    cloudpickle would replace their methods with copies, which see the globals of an earlier time.
    """

    def find_class(self, module: str, name: str) -> Any:
        found = super().find_class(module, name)
        if name != SET_CLASS_STATE or not module.startswith("cloudpickle"):
            return found
        return lambda cls, state: cls if cls in OWN_CLASSES else found(cls, state)


def code(file: str, make: Callable[..., CodeType], args: Sequence[object]) -> CodeType:
    """cloudpickle drops the name of the code's file, which tracebacks need."""
    return make(*args).replace(co_filename=file)


# On a node, the values of the futures among the arguments of the call that is being unpickled.
dependencies: list[Any] = []


def dependency(place: int) -> Any:
    return dependencies[place]
