"""Messages to and from the `taskgrove` process, in a client and on a node alike.

Each is two lengths, a head of JSON and a tail of bytes.
"""

import io
import json
import struct
from typing import Any

LENGTHS = struct.Struct("<II")

# Holds any message, so that Ctrl-C cannot leave half of one sent and the rest forgotten.
BUFFER_BYTES = 1 << 21


class Channel:
    """One thread may send while another receives."""

    def __init__(self, descriptor: int) -> None:
        self._reader = io.BufferedReader(io.FileIO(descriptor, "r", closefd=False), BUFFER_BYTES)
        self._writer = io.BufferedWriter(io.FileIO(descriptor, "w", closefd=False), BUFFER_BYTES)

    def send(self, head: object, tail: bytes = b"") -> None:
        self.send_json(json.dumps(head).encode(), tail)

    def send_json(self, head: bytes, tail: bytes) -> None:
        self._writer.write(LENGTHS.pack(len(head), len(tail)) + head + tail)
        self._writer.flush()

    def receive(self) -> tuple[Any, bytes]:
        head, tail = LENGTHS.unpack(self._read(LENGTHS.size))
        return json.loads(self._read(head).decode()), self._read(tail)

    def close(self) -> None:
        """Drops what is unsent, since the descriptor's number may soon be another file's."""
        self._writer.raw.close()
        self._reader.raw.close()

    def _read(self, count: int) -> bytes:
        data = self._reader.read(count)
        if len(data) < count:
            raise EOFError
        return data
