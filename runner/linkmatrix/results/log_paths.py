"""The files that a build's log names, spelled so that two builds agree."""

import posixpath
import re
from collections.abc import Iterable

# With no container, each build has folders of its own in the store. They get a container's names.
_OWN_SCRATCH = re.compile(r"^.*/scratch/[^/]*[0-9a-f]{12}(?=/src\b|/trees/)")
_OWN_PREFIX = re.compile(r"^.*/areas/outputs/[^/]+(?=/)")
_OUTPUTS = "/opt/linkmatrix"
_SOURCE = "/src"
_TEMPORARY = re.compile(
    r"(?<=/)cc[A-Za-z0-9]{6}(?=\.(?:o|s|ltrans|res|debug|lto))"  # gcc
    r"|(?<=\w-)[0-9a-f]{6}(?=\.(?:o|s|cubin)\b)"  # clang
    r"|tmpxft_[0-9a-f]+_[0-9a-f]+(?:-\d+)?"  # nvcc
    r"|(?<=/tmp\.)[A-Za-z0-9]{10}\b"  # mktemp
)
_MAKE_FOLDER = re.compile(r"make(?:\[\d+\])?: (Entering|Leaving) directory [`'‘](.*)['’]$")  # noqa: RUF001


def without_temporary_names(text: str) -> str:
    return _TEMPORARY.sub("XXXXXX", text)


def portable(path: str) -> str:
    """Relative to the build's source, if it lies there."""
    path = _OWN_PREFIX.sub(_OUTPUTS, _OWN_SCRATCH.sub("", path))
    path = posixpath.normpath(without_temporary_names(path))
    if path == _SOURCE:
        return "."
    return path.removeprefix(f"{_SOURCE}/")


def tail(path: str) -> str:
    """The part of a path that does not depend on the compiler's folder."""
    return re.sub(r"^(?:\.\./)+", "", portable(path))


def is_system_file(path: str) -> bool:
    """Of a portable path: it is in no source, work tree or output."""
    return path.startswith("/") and not path.startswith((f"{_OUTPUTS}/", "/trees/"))


def may_be_one_file(one: str, other: str) -> bool:
    return one == other or one.endswith(f"/{other}") or other.endswith(f"/{one}")


def may_share_a_file(some: Iterable[str], others: Iterable[str]) -> bool:
    return any(may_be_one_file(one, other) for one in some for other in others)


class MakeFolders:
    """Follows the folders that make says it enters, since compilers name files from there."""

    def __init__(self) -> None:
        self._open: list[str] = []
        self._innermost: list[str] = []
        self.side_by_side = False  # once so, no line can be tied to one folder

    def read(self, line: str) -> None:
        if not (found := _MAKE_FOLDER.search(line)):
            return
        folder = portable(found[2])
        if found[1] == "Entering":
            self._open.append(folder)
        elif folder in self._open:
            self._open.remove(folder)
        folders = dict.fromkeys(reversed(self._open))
        self._innermost = [one for one in folders if not any(_holds(one, f) for f in folders)]
        self.side_by_side |= len(self._innermost) > 1

    def paths(self, path: str) -> tuple[str, ...]:
        """Where a relative path may lead just now, the likeliest first."""
        if path.startswith("/"):
            return ()
        return tuple(tail(posixpath.join(folder, path)) for folder in self._innermost)


def _holds(outer: str, inner: str) -> bool:
    return outer != inner and (outer == "." or inner.startswith(f"{outer}/"))
