"""What a build takes over from an earlier one, and how that is laid into its $SRC."""

import os
from abc import ABC, abstractmethod
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path

from linkmatrix.execute.incremental.changes import BuildsClean, Changes, Listing, in_source
from linkmatrix.reach.compilation import Compilation
from linkmatrix.store import tree
from linkmatrix.store.store import Store


@dataclass(frozen=True)
class Earlier:
    work_tree: Path
    files: Listing  # of the work tree
    compiled: Compilation
    changes: Changes  # of the files that the builds are given
    read_changes: Changes  # those of them that the earlier one can have seen
    own_folders: Sequence[Path]  # with no container: its $SRC and $OUT, which no build has again
    # Later than the image's headers, and earlier than any of the steps of `compiled`.
    first_built: int

    def require_movable(self, paths: Iterable[str]) -> None:
        names = [os.fsencode(folder) for folder in self.own_folders]
        for path in map(in_source, paths if names else ()):
            if tree.mentions(self.work_tree / path, names):
                raise BuildsClean(f"there is no container, and {path} names base's $SRC or $OUT")


@dataclass(frozen=True)
class PreparedTree:
    """Says that a job's $SRC has been filled with earlier work."""

    is_configured: bool
    is_small: bool = False  # few files are to be compiled
    # Of the generated files that the earlier objects depend on, by their paths in $SRC.
    earlier_digests: Mapping[str, str] = field(default_factory=dict)


class Start(ABC):
    earlier: Earlier
    compiled: Compilation  # the steps whose outputs it takes over
    taken: frozenset[str]  # the generated files that it takes over
    mtime: int  # which they get
    data_may_differ: bool  # files may have changed that are neither source nor makefiles
    description: str

    @abstractmethod
    def lay_out(self, store: Store, source: Path, folder: Path) -> PreparedTree:
        """Fills the empty folder that is to be $SRC."""

    @abstractmethod
    def commands_may_differ(self, run: Compilation) -> bool: ...

    @abstractmethod
    def require_own_fault(self, run: Compilation, folder: Path) -> None:
        """Of a run that failed in the folder: what it took over must not be the cause."""

    @abstractmethod
    def require_complete(self, run: Compilation, tree_changes: Changes) -> None:
        """Of a run that passed."""
