"""What one job compiled, linked and read, as the watcher saw it.

A path starts with the variable of the job's folder that holds it, as in `$SRC/lib.c`, so that it
is the same on both sides and on every engine.
"""

import io
import zipfile
from collections import defaultdict
from collections.abc import Callable, Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property

Version = tuple[str, str]  # a path and a digest


@dataclass(frozen=True, slots=True)
class SeenFile:
    """One version of a file that a compiler read."""

    path: str  # with links resolved
    digest: str
    printed: frozenset[int]  # the lines of which the preprocessor left code
    emptied: frozenset[int]  # those of which it left only an empty statement
    drops: frozenset[str]  # the macros that it calls and that never kept an argument

    @property
    def version(self) -> Version:
        return self.path, self.digest

    def joined(self, other: "SeenFile") -> "SeenFile":
        printed, emptied = self.printed | other.printed, self.emptied | other.emptied
        return replace(self, printed=printed, emptied=emptied, drops=self.drops & other.drops)


@dataclass(frozen=True)
class Step:
    """One run of a compiler, linker or archiver, or of a program that the job made."""

    output: str
    sources: tuple[str, ...]  # on its command line
    objects: tuple[str, ...]  # and static libraries
    units: tuple[tuple[int, ...], ...]  # each translation unit, as places in `Compilation.files`
    aliases: Mapping[str, int]  # the names of the files that it reached through a link
    notes: Mapping[str, str]  # gcov's files, if it was instrumented: their digests, by path
    failed: bool

    @cached_property
    def files(self) -> frozenset[int]:
        return frozenset().union(*self.units)

    def repeats(self, earlier: "Step") -> bool:
        """One name may serve for the outputs of many sources, as /dev/null does."""
        if self.sources and earlier.sources and set(self.sources).isdisjoint(earlier.sources):
            return False
        return self.output == earlier.output

    def renumbered(self, number: Callable[[int], int]) -> "Step":
        units = tuple(tuple(map(number, unit)) for unit in self.units)
        aliases = {name: number(file) for name, file in self.aliases.items()}
        return replace(self, units=units, aliases=aliases)


@dataclass(frozen=True)
class Compilation:
    files: Sequence[SeenFile]
    steps: Sequence[Step]
    zips: Sequence[bytes]  # zip files, with the content of each file under its digest
    unwatched: str | None  # why the job may have compiled more than is listed here
    unread: frozenset[str]  # the files and folders of a build's inputs that nothing opened

    def content(self, digest: str) -> bytes:
        return self._archives[self._holders[digest]].read(digest)

    @cached_property
    def _archives(self) -> list[zipfile.ZipFile]:
        return [zipfile.ZipFile(io.BytesIO(packed)) for packed in self.zips]

    @cached_property
    def _holders(self) -> dict[str, int]:
        """The oldest zip file that has each digest."""
        archives = reversed(list(enumerate(self._archives)))
        return {digest: number for number, archive in archives for digest in archive.namelist()}

    def beside(self, file: int) -> list[int]:
        """The files that share a translation unit with it."""
        units = (unit for step in self.steps for unit in step.units if file in unit)
        return sorted(frozenset().union(*units))

    def repetitions(self, earlier: Step) -> list[int]:
        """The places in `steps` of those that repeat a step of an earlier build."""
        return [
            n for n in self._by_output.get(earlier.output, ()) if self.steps[n].repeats(earlier)
        ]

    @cached_property
    def _by_output(self) -> dict[str, list[int]]:
        places = defaultdict(list)
        for number, step in enumerate(self.steps):
            places[step.output].append(number)
        return places

    def followed_by(self, later: "Compilation", discarded: Collection[str] = ()) -> "Compilation":
        """All that stands behind a work tree, once `later` has run in the tree that this left."""
        standing = [s for s in self.steps if s.output not in discarded and not later.repetitions(s)]
        files: dict[Version, SeenFile] = {}
        for part, steps in ((self, standing), (later, later.steps)):
            for seen in (part.files[number] for number in files_of(steps)):
                files[seen.version] = (
                    seen.joined(files[seen.version]) if seen.version in files else seen
                )
        places = {version: number for number, version in enumerate(files)}
        joined = [*self._renumbered(standing, places), *later._renumbered(later.steps, places)]
        unwatched, unread = self.unwatched or later.unwatched, self.unread & later.unread
        whole = Compilation([*files.values()], joined, [*self.zips, *later.zips], unwatched, unread)
        return replace(whole, zips=whole._needed_zips())

    def _renumbered(self, steps: Iterable[Step], places: Mapping[Version, int]) -> list[Step]:
        numbers = [places.get(seen.version, -1) for seen in self.files]
        return [step.renumbered(numbers.__getitem__) for step in steps]

    def _needed_zips(self) -> list[bytes]:
        digests = {seen.digest for seen in self.files}
        digests.update(digest for step in self.steps for digest in step.notes.values())
        return [self.zips[number] for number in sorted({self._holders[d] for d in digests})]


def files_of(steps: Iterable[Step]) -> list[int]:
    return sorted(frozenset().union(*(step.files for step in steps)))


def zipped(contents: Mapping[str, bytes]) -> bytes:
    packed = io.BytesIO()
    with zipfile.ZipFile(packed, "w", zipfile.ZIP_DEFLATED, compresslevel=1) as archive:
        for digest, content in contents.items():
            archive.writestr(digest, content)
    return packed.getvalue()
