"""The warnings that an incremental build took over with earlier work, and its log lacks."""

import json
from collections.abc import Iterable
from dataclasses import asdict, replace
from pathlib import Path

from linkmatrix.results.diagnostics import Diagnostic


def write(log: Path, warnings: Iterable[Diagnostic]) -> None:
    _path(log).parent.mkdir(exist_ok=True)
    _path(log).write_text(json.dumps([asdict(each) for each in warnings]), encoding="utf-8")


def copy(log: Path, other_log: Path) -> None:
    if (warnings := read(log)) is not None:
        write(other_log, warnings)


def _path(log: Path) -> Path:
    return log.parent.parent / "warnings" / log.with_suffix(".json").name


def read(log: Path) -> list[Diagnostic] | None:
    try:
        found = [Diagnostic(**fields) for fields in json.loads(_path(log).read_bytes())]
    except (OSError, ValueError, TypeError):
        return None
    return [
        replace(
            each, paths=tuple(each.paths), origin=each.origin and (each.origin[0], each.origin[1])
        )
        for each in found
    ]
