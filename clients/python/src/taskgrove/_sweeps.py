"""Spells a sweep's rows and options as the `taskgrove` command takes them."""

import csv
import io
import json
import os
from collections.abc import Iterable, Iterator, Mapping
from typing import Any

from ._command import File

# A file, rows as mappings, or a pandas DataFrame.
Table = File | Iterable[Mapping[str, Any]]
# Values, or text as `--vary` takes it.
Values = str | Iterable[Any]

# Linux passes no longer argument to a program.
ARGUMENT_BYTES = (128 << 10) - 1


def flags(options: Mapping[str, Any]) -> Iterator[str]:
    """Each value is joined to its flag, so that none is taken for another flag."""
    for name, value in options.items():
        flag = "--" + name.replace("_", "-")
        if isinstance(value, Mapping):
            value = [f"{key}={it}" for key, it in value.items()]
        if value is True:
            yield flag
        elif isinstance(value, list | tuple):
            yield from (f"{flag}={it}" for it in value)
        elif value is not None and value is not False:
            yield f"{flag}={value}"


def vary_flags(vary: Mapping[str, Values]) -> Iterator[str]:
    for name, values in vary.items():
        flag = f"--vary={name}={spell(name, values)}"
        if len(flag.encode()) > ARGUMENT_BYTES:
            raise ValueError(f"{name} has too many values for vary=; give them as rows in each=")
        yield flag


def spell(name: str, values: Values) -> str:
    if isinstance(values, str):
        return values
    if isinstance(values, range) and len(values) > 1:
        return f"{values[0]}..{values[-1]}..{values.step}"
    if not (texts := [json.dumps(str(it), ensure_ascii=False) for it in values]):
        raise ValueError(f"{name} has no values")
    return ",".join(texts)


def table_flags(table: Table | None) -> tuple[list[str], bytes]:
    """The flags, and the standard input. Rows that come from Python are taken just as they are."""
    if table is None:
        return [], b""
    if isinstance(table, str | os.PathLike):
        return [f"--each={os.fspath(table)}"], b""
    rows = list(table.to_dict("records") if hasattr(table, "to_dict") else table)
    if not rows or any(row.keys() != rows[0].keys() for row in rows):
        raise ValueError("each= needs at least one row, and the same names in every row")
    writer = csv.writer(text := io.StringIO(), quoting=csv.QUOTE_ALL)
    writer.writerows([rows[0], *([row[name] for name in rows[0]] for row in rows)])
    as_text = [f"--as-text={name}" for name in rows[0]]
    return ["--each=-", "--every-row", *as_text], text.getvalue().encode()
