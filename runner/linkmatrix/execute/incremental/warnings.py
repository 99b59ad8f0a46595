"""The warnings of the files that an incremental build had no need to compile again."""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from pathlib import Path
from posixpath import basename

from linkmatrix.engines.log import is_abridged
from linkmatrix.reach.compilation import Compilation, Step, files_of
from linkmatrix.results import earlier_warnings, log
from linkmatrix.results.diagnostics import Diagnostic, once_each, read_warnings
from linkmatrix.results.log_paths import may_share_a_file


def inherited(
    earlier_log: Path, compiled: Compilation, standing: Sequence[Step], *, was_incremental: bool
) -> list[Diagnostic] | None:
    """None where those of the earlier build are not all known."""
    own, tally = read_warnings(log.lines(earlier_log))
    older = earlier_warnings.read(earlier_log)
    if tally.torn or is_abridged(earlier_log) or (was_incremental and older is None):
        return None
    anywhere = _by_name(seen.path for seen in compiled.files)
    kept = _by_name(compiled.files[number].path for number in files_of(standing))

    def stands(warning: Diagnostic) -> bool:
        if warning.name not in anywhere:  # as with a linker's
            return True
        return may_share_a_file(warning.paths or [warning.file], kept[warning.name])

    return list(filter(stands, once_each([*own, *(older or ())])))


def _by_name(paths: Iterable[str]) -> dict[str, list[str]]:
    found = defaultdict(list)
    for path in paths:
        found[basename(path)].append(path)
    return found
