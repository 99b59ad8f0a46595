"""The ids of cells and jobs. What would make one ambiguous is written as in a URL: %2C for `,`."""

import re
from collections.abc import Iterable, Mapping
from functools import lru_cache
from urllib.parse import quote


def _escaped(text: str) -> str:
    return re.sub(r"[%,\[\]\x00-\x1f\x7f-\x9f]", lambda found: quote(found[0]), text)


@lru_cache(maxsize=2**16)
def _term(name: str, value: str) -> str:
    return f"{name}={_escaped(value)}"


def cell_id(values: Mapping[str, str]) -> str:
    return ",".join(map(_term, values, values.values()))


def job_id(kind: str, name: str, values_id: str, suffix: str) -> str:
    return f"{kind}:{name}[{values_id}]{suffix}" if values_id else f"{kind}:{name}{suffix}"


def suffix_of(marks: Iterable[str]) -> str:
    return "".join("+" + _escaped(mark).replace("+", "%2B") for mark in sorted(set(marks)))
