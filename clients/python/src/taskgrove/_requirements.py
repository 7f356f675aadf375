"""Reads which packages a job's nodes are to install: from a list, a file or a script's header."""

import codecs
import os
import re
import sys
from collections.abc import Sequence
from pathlib import Path

if sys.version_info >= (3, 11):
    import tomllib
else:
    import tomli as tomllib

Requirements = Sequence[str] | str | os.PathLike[str] | bool | None

# PEP 723's block of the type `script`.
HEADER = re.compile(r"^# /// script[ \t]*\n((?:^#(?: .*)?\n)+?)^# ///[ \t]*$", re.MULTILINE)

# Nodes are sent this package, and no index has it.
OURSELVES = re.compile(r"taskgrove(?![\w.-])", re.IGNORECASE)

# These lines name files, which the nodes do not have.
LOCAL = re.compile(r"-[rce]\b|--(requirement|constraint|editable)\b|\.")


def read_requirements(given: Requirements) -> list[str] | None:
    """There are none if nodes are to use the packages that they have."""
    if given is False:
        return None
    if given is None or given is True:
        script = Path(getattr(sys.modules["__main__"], "__file__", None) or "")
        if (
            lines := of_header(read_text(script))
            if script.suffix == ".py" and script.is_file()
            else None
        ) is None:
            return None
    elif not isinstance(given, str | os.PathLike):
        lines = list(given)
    elif not os.path.isfile(given):
        raise ValueError(
            f'there is no file {os.fspath(given)!r}; give packages as a list, as in ["numpy"]'
        )
    elif Path(given).suffix == ".py":
        if (lines := of_header(read_text(Path(given)))) is None:
            raise ValueError(f"{os.fspath(given)} has no `# /// script` header")
    else:
        lines = read_text(Path(given)).replace("\\\n", " ").splitlines()
    lines = [re.sub(r"(^|\s)#.*", "", line).strip() for line in lines]
    if local := next(filter(LOCAL.match, lines), None):
        raise ValueError(f"the nodes cannot follow the requirement {local!r}; name each package")
    return [line for line in lines if line and not OURSELVES.match(line)]


def of_header(script: str) -> list[str] | None:
    if not (header := HEADER.search(script)):
        return None
    try:
        table = tomllib.loads(re.sub(r"(?m)^# ?", "", header[1]))
    except tomllib.TOMLDecodeError as error:
        raise ValueError(f"the script's `# /// script` header is not TOML: {error}") from None
    return list(table.get("dependencies", []))


def read_text(file: Path) -> str:
    """PowerShell writes `pip freeze > FILE` in UTF-16."""
    is_wide = file.read_bytes().startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE))
    return file.read_text("utf-16" if is_wide else "utf-8-sig", "replace")
