"""Globs that choose files, as `incremental` and `on_change` do.

They are written as the lines of a .gitignore. The last that names a file or one of its folders
decides, so a `!` can take back part of a folder, unlike in git.
"""

from collections.abc import Sequence
from pathlib import PurePosixPath

from linkmatrix.sources.ignore import Glob, read_globs


class PathGlobs:
    def __init__(self, globs: Sequence[str]) -> None:
        self._last_first = read_globs(globs)[::-1]

    def match(self, file: str) -> bool:
        for glob in self._last_first:
            if _names(glob, file, folder=False):
                return not glob.negated
        return False

    def may_match_in(self, folder: str) -> bool:
        """For a folder whose files are not known, such as a submodule."""
        for glob in self._last_first:
            if _names(glob, folder, folder=True) or glob.matches_all_below(folder):
                return not glob.negated
            if not glob.negated and glob.may_match_below(folder):
                return True
        return False


def _names(glob: Glob, path: str, *, folder: bool) -> bool:
    """Whether it names the path, or a folder above it."""
    above = PurePosixPath(path).parents[:-1]
    return glob.matches(path, folder=folder) or any(
        glob.matches(str(each), folder=True) for each in above
    )
