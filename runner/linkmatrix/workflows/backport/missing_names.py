"""The names that a compiler, a linker or the loader says it cannot find."""

import re
from collections.abc import Iterable, Iterator
from enum import Enum, auto
from typing import NamedTuple


class Lacks(Enum):
    DEFINITION = auto()  # said when linking or loading
    DECLARATION = auto()  # said when compiling


class MissingName(NamedTuple):
    name: str
    lacks: Lacks
    owner: str = ""  # of a member: its structure or class


_NAME = r"[`'\"](?:(?:const|struct|union|enum|class) )*(?:\w+::)*(?P<name>\w+)"
_OWNER = r"['\"](?:(?:const|volatile|struct|union|class) )*(?:\w+::)*(?P<owner>\w+)"
_COMPLAINTS = {
    Lacks.DEFINITION: (
        rf"undefined reference to {_NAME}",
        r"undefined (?:hidden )?symbol: (?:\w+::)*(?P<name>\w+)",
    ),
    Lacks.DECLARATION: (
        rf"{_NAME}' (?:undeclared|was not declared|has not been declared|does not name a type)",
        rf"(?:undeclared identifier|undeclared function|declaration of function) {_NAME}",
        rf"(?:unknown type name|undefined type|incomplete (?:definition of )?type) {_NAME}",
        rf'identifier {_NAME}" is undefined',
        rf"{_OWNER}[^:]* has no (?:member|field|non-static data member) (?:named )?{_NAME}",
        rf"no member named {_NAME}' in (?:namespace )?{_OWNER}",
        rf"{_NAME}' is not a member of {_OWNER}",
    ),
}
_PATTERNS = [(re.compile(each), lacks) for lacks, texts in _COMPLAINTS.items() for each in texts]
# A build's log is long, and this passes over most of it quickly.
_ANY_COMPLAINT = re.compile("undefined|error|warning")
_LONGEST_LINE = 1000
_PLAIN_QUOTES = str.maketrans("\u2018\u2019", "''")


def names_in(lines: Iterable[str]) -> Iterator[MissingName]:
    for line in filter(_ANY_COMPLAINT.search, lines):
        line = line[:_LONGEST_LINE].translate(_PLAIN_QUOTES)
        for pattern, lacks in _PATTERNS:
            if found := pattern.search(line):
                owner = found.groupdict().get("owner", "")
                yield MissingName(_as_written(found["name"]), lacks, owner)


def of_symbol(symbol: str) -> MissingName:
    """One of a binary, which may have a version."""
    return MissingName(_as_written(symbol.partition("@")[0]), Lacks.DEFINITION)


def _as_written(name: str) -> str:
    """The last part of a mangled C++ name: `run` for `_ZN3lib3runEi`."""
    start = re.match(r"_Z(NK?)?(?=\d)", name)
    if not start:
        return name
    rest = name[start.end() :]
    while length := re.match(r"\d+", rest):
        end = length.end() + int(length[0])
        name, rest = rest[length.end() : end], rest[end:]
        if not start[1]:  # it is in no namespace, so the types of its parameters follow
            break
    return name
