"""What a build's `abi_ignore` excuses. The last glob that matches decides, and `!` takes back."""

from dataclasses import dataclass
from fnmatch import fnmatchcase


@dataclass(frozen=True, slots=True)
class AbiIgnore:
    globs: tuple[str, ...]

    def excuses(self, file: str, export: str | None = None) -> bool:
        """Whether it excuses that export of the file, or with no export, the file itself."""
        return self._last_match(file, export) is True

    def excuses_all_of(self, file: str) -> bool:
        """Whether it excuses every name that the file could hold."""
        for glob in reversed(self.globs):
            if glob.startswith("!"):
                return False
            if glob == "*" or AbiIgnore((glob,)).excuses(file):
                return True
        return False

    def takes_back(self, file: str, name: str) -> bool:
        return self._last_match(file, name) is False

    def names(self, file: str, name: str) -> bool:
        """Only its exact name excuses a type in use. `ompi_*` would excuse that of `MPI_Status`."""
        return name in self.globs and self.excuses(file, name)

    def _last_match(self, file: str, export: str | None) -> bool | None:
        symbols = (export, export.partition("@")[0]) if export else ()
        for entry in reversed(self.globs):
            glob = entry.removeprefix("!")
            names: tuple[str, ...] = symbols
            # Only a glob that looks like a file's name is tried on one: `libx_*` is for symbols.
            if "/" in glob or "." in glob:
                names += (file, file.rpartition("/")[2])
            if any(fnmatchcase(name, glob) for name in names):
                return not entry.startswith("!")
        return None
