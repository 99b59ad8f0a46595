"""How the shared libraries of one build differ between two runs."""

import re
from collections.abc import Callable, Iterable, Iterator, Mapping
from dataclasses import dataclass, replace

from linkmatrix.compare.abi_ignore import AbiIgnore
from linkmatrix.compare.exports import ExportChange, changed_exports, unmet
from linkmatrix.compare.instrumentation import own_libraries, without_profile_needs
from linkmatrix.compare.pairs import recorded_diff
from linkmatrix.compare.weak_exports import without_weak_exports
from linkmatrix.linkcheck.binary.symbol_versions import parse_version, rank
from linkmatrix.results.model import JobResult, Library

_VERSION_IN_NAME = re.compile(r"(?:-\d[\d.]*)?\.so(?:\.\d\w*)*")


@dataclass(frozen=True, slots=True)
class AbiChange:
    file: str  # on head; on base where the library is gone
    build: str
    values: Mapping[str, str]
    cells: tuple[str, ...]
    base_file: str | None  # None for a new library
    gone: bool
    base_soname: str | None
    soname: str | None
    removed: tuple[str, ...]  # exports
    added: tuple[str, ...]
    ignored: tuple[str, ...]  # removed, and excused by abi_ignore
    new_needed: tuple[str, ...]
    higher_versions: tuple[str, ...]
    lost_architectures: tuple[str, ...]
    changed: tuple[ExportChange, ...] = ()  # exports of another kind or size
    regression: bool = False
    weak_removed: tuple[str, ...] = ()  # weak C++ exports, of which programs may have copies

    @property
    def concerns(self) -> bool:
        """Whether something that works with base's library might not work with head's."""
        demands = self.new_needed or self.higher_versions or self.lost_architectures
        on_both_sides = self.base_file is not None and not self.gone
        doubts = demands or self.weak_removed
        return self.regression or self.soname_changed or (on_both_sides and bool(doubts))

    @property
    def soname_changed(self) -> bool:
        return self.base_file is not None and not self.gone and self.soname != self.base_soname


def unversioned(text: str) -> str:
    """The text with `libx.so.1.2` and `libx-1.2.so` written as `libx.so`."""
    return _VERSION_IN_NAME.sub(".so", text)


def abi_changes(base: JobResult, head: JobResult, cells: tuple[str, ...]) -> Iterator[AbiChange]:
    for old, new in library_pairs(base, head):
        if new and head.instrumented:
            new = without_profile_needs(new)
        weak: tuple[str, ...] = ()
        if old and new:
            ignore = AbiIgnore(head.abi_ignore)
            old, new, weak = without_weak_exports(old, new, recorded_diff(base, head))
            weak = tuple(each for each in weak if not ignore.excuses(old.file, each))
        change = replace(_change(old, new, head, cells), weak_removed=weak)
        if change.concerns or change.added or change.ignored or not (old and new):
            yield change


def library_pairs(
    base: JobResult, head: JobResult
) -> Iterator[tuple[Library | None, Library | None]]:
    """Libraries by file name; failing that, by what survives a new version or a move."""
    keys: list[Callable[[Library], object]] = [
        lambda library: library.file,
        lambda library: (unversioned(library.file), library.soname),
        lambda library: unversioned(library.file),
        lambda library: library.soname,
    ]
    old, new = own_libraries(base), own_libraries(head)
    for key in keys:
        for library in list(old):
            partner = next((each for each in new if key(each) and key(each) == key(library)), None)
            if partner:
                old.remove(library)
                new.remove(partner)
                yield library, partner
    yield from ((library, None) for library in old)
    yield from ((None, library) for library in new)


def _change(
    base: Library | None, head: Library | None, job: JobResult, cells: tuple[str, ...]
) -> AbiChange:
    nothing = Library("", None, (), (), (), ())
    old, new = base or nothing, head or nothing
    ignore = AbiIgnore(job.abi_ignore)
    lost = unmet(old.exports, new.exports)
    ignored = {each for each in lost if ignore.excuses(old.file, each)}
    changed = changed_exports(old, new)
    change = AbiChange(
        file=new.file or old.file,
        build=job.name,
        values=job.values,
        cells=cells,
        base_file=base.file if base else None,
        gone=head is None,
        base_soname=old.soname,
        soname=new.soname,
        removed=tuple(each for each in lost if each not in ignored),
        added=unmet(new.exports, old.exports),
        ignored=tuple(sorted(ignored)),
        new_needed=tuple(each for each in new.needed if each not in old.needed),
        higher_versions=_higher(old.needed_versions, new.needed_versions),
        lost_architectures=tuple(each for each in old.device_code if each not in new.device_code),
        changed=tuple(each for each in changed if not ignore.excuses(old.file, each.name)),
    )
    if change.gone:
        return replace(change, regression=bool(change.removed) or not ignore.excuses(old.file))
    broken = change.removed or change.changed
    return replace(change, regression=bool(broken) and not change.soname_changed)


def _higher(base: Iterable[str], head: Iterable[str]) -> tuple[str, ...]:
    old, new = _newest(base), _newest(head)
    raised = [key for key in new if key not in old or _rank(new[key]) > _rank(old[key])]
    return tuple(new[key] for key in sorted(raised))


def _newest(versions: Iterable[str]) -> dict[str, str]:
    """The newest version with each prefix."""
    oldest_first = sorted(versions, key=lambda version: (_rank(version), version))
    return {parse_version(version).prefix: version for version in oldest_first}


def _rank(version: str) -> list[int]:
    return rank(parse_version(version).number)
