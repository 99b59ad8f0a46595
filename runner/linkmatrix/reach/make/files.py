"""The kinds of file that make reads."""

import re

_MAKEFILE = re.compile(r"(?:/(?:GNU)?[Mm]akefile[^/]*|\.mk|\.am)$")
_DEPENDENCIES = re.compile(r"(?:\.d|\.Pl?o|/compiler_depend\.make)$")
_SHELL_FUNCTION = re.compile(rb"\$[({](?:shell|file)\s")
_SHELL_ASSIGNMENT = re.compile(rb"\n\w+[ \t]*!=")


def is_makefile(path: str) -> bool:
    return bool(_MAKEFILE.search(path))


def lists_headers(path: str) -> bool:
    """As a compiler wrote them down, which a clean build does not have."""
    return bool(_DEPENDENCIES.search(path))


def may_read_files(makefile: bytes) -> bool:
    """Whether a command can depend on a file that make knows nothing of."""
    return bool(_SHELL_FUNCTION.search(makefile) or _SHELL_ASSIGNMENT.search(b"\n" + makefile))
