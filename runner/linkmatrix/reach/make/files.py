"""The kinds of file that make reads."""

import re
from collections.abc import Collection

_MAKEFILE = re.compile(r"(?:/(?:GNU)?[Mm]akefile[^/]*|\.mk|\.am)$")
_DEPENDENCIES = re.compile(r"(?:\.d|\.Pl?o|/compiler_depend\.make)$")
_SHELL_FUNCTION = re.compile(rb"\$[({](?:shell|file)\s")
_SUBSTITUTION = re.compile(rb"`[^`\n]*`|\$\$\([^)\n]*\)")
_SHELL_ASSIGNMENT = re.compile(rb"\n\w+[ \t]*!=")


def is_makefile(path: str) -> bool:
    return bool(_MAKEFILE.search(path))


def lists_headers(path: str) -> bool:
    """As a compiler wrote them down, which a clean build does not have."""
    return bool(_DEPENDENCIES.search(path))


def may_read(makefile: bytes, names: Collection[bytes]) -> bool:
    """Whether a command can depend on a file of such a name without make knowing it."""
    if _SHELL_FUNCTION.search(makefile) or _SHELL_ASSIGNMENT.search(b"\n" + makefile):
        return True
    named = [name for name in names if name in makefile]
    commands = _SUBSTITUTION.findall(makefile) if named else ()
    return any(name in text for text in commands if b"test -f" not in text for name in named)
