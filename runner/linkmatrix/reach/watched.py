"""One job of one side, with what it compiled and what the tests ran of that."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

from linkmatrix.reach.compilation import Compilation
from linkmatrix.reach.compiled import CompiledLines
from linkmatrix.reach.counterparts import Counterpart, SourceFile, counterparts
from linkmatrix.reach.coverage import Coverage, FileCoverage
from linkmatrix.reach.diff import Diff


@dataclass(frozen=True)
class WatchedJob:
    id: str
    compilation: Compilation
    subdir: str | None  # the folder of the repository that was its $SRC
    coverage: Coverage
    untested: bool  # the matrix asks for coverage, and no test needs this build

    @cached_property
    def compiled(self) -> CompiledLines:
        return CompiledLines(self.compilation)

    def counterparts(self, file: SourceFile, diff: Diff) -> list[Counterpart]:
        return list(counterparts(file, self.compilation, diff.tracked, self.subdir))

    def coverage_of(self, counterpart: Counterpart) -> FileCoverage | None:
        return self.coverage.get(self.compilation.files[counterpart.file].version)

    def has(self, counterpart: Counterpart, number: int) -> bool:
        lines = counterpart.lines_for(number)
        return any(self.compiled.has(counterpart.file, line) for line in lines)


Found = Sequence[tuple[WatchedJob, Counterpart]]  # one file of the source, in each job that read it


def compiling(number: int, found: Found) -> Found:
    """Those that compiled this line."""
    return [(job, counterpart) for job, counterpart in found if job.has(counterpart, number)]
