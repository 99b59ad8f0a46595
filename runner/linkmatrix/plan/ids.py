"""The ids of cells and jobs. What would make one ambiguous is written as in a URL: %2C for `,`."""

import re
from collections.abc import Iterable, Mapping
from functools import lru_cache
from urllib.parse import quote


@lru_cache(maxsize=2**16)
def _escaped(text: str) -> str:
    return re.sub(r"[%,\[\]\x00-\x1f\x7f]", lambda found: quote(found[0]), text)


def cell_id(values: Mapping[str, str]) -> str:
    return ",".join([f"{name}={_escaped(value)}" for name, value in values.items()])


def job_id(kind: str, name: str, values: Mapping[str, str], suffix: str) -> str:
    return f"{kind}:{name}[{cell_id(values)}]{suffix}" if values else f"{kind}:{name}{suffix}"


def suffix_of(marks: Iterable[str]) -> str:
    return "".join("+" + _escaped(mark).replace("+", "%2B") for mark in sorted(set(marks)))
