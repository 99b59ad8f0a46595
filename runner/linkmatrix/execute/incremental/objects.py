"""A start from the source itself, with the objects of an earlier build that still hold.

The script runs from its beginning, so all else is made anew, whatever has changed.
"""

import os
import posixpath
import re
import shutil
from collections.abc import Iterator
from dataclasses import replace
from functools import cache
from pathlib import Path

from linkmatrix.execute.incremental.changes import SOURCE, BuildsClean, Changes, in_source
from linkmatrix.execute.incremental.start import Earlier, PreparedTree, Start
from linkmatrix.reach import stale
from linkmatrix.reach.compilation import Compilation, Step
from linkmatrix.reach.languages import is_fortran, is_source
from linkmatrix.store.store import Store
from linkmatrix.text import counted

_LIBRARY = re.compile(r"\.(?:a|la|pc|cmake|so(?:\.[\d.]+)?)$")
_HIDDEN_INPUT = re.compile(rb"incbin|#\s*embed\b")  # which no preprocessor names
# Automake and CMake make each object depend on these.
_STAMP = ".dirstamp"
_PREREQUISITES = ("flags.make", "compiler_depend.ts")


class KeptObjects(Start):
    data_may_differ = True

    def __init__(self, earlier: Earlier) -> None:
        """Raises `BuildsClean` where there are none."""
        self.earlier, changes = earlier, earlier.read_changes
        self.mtime = earlier.first_built
        _require_same_tools(earlier)
        _require_same_links(changes)
        generated = set(earlier.files).difference(changes.before, changes.after)
        steps = [step for step in _objects_that_hold(earlier) if step.output in generated]
        if not steps:
            raise BuildsClean("no object of the earlier build still holds")
        self.compiled = replace(earlier.compiled, steps=steps)
        companions = (path for step in steps for path in with_companions(step.output))
        stamps = (path for path in generated if posixpath.basename(path) == _STAMP)
        self.taken = frozenset(generated.intersection([*companions, *stamps]))
        earlier.require_movable(sorted(self.taken))
        read = {seen.path for seen in earlier.compiled.files}
        self._prerequisites = {
            in_source(path): earlier.files[path][1]
            for path in generated
            if path in read or posixpath.basename(path) in _PREREQUISITES
        }
        self.description = f"the source, with {counted(len(steps), 'object')} of an earlier build"

    def lay_out(self, store: Store, source: Path, folder: Path) -> PreparedTree:
        store.copy_out(source, folder)
        for name in map(in_source, self.taken):
            target = folder / name
            if target.parent.resolve() != target.parent:
                raise BuildsClean(f"a link leads to {name}")
            try:
                target.parent.mkdir(parents=True, exist_ok=True)
            except (FileExistsError, NotADirectoryError):
                raise BuildsClean(f"a file lies in the way of {name}") from None
            shutil.copy2(self.earlier.work_tree / name, target, follow_symlinks=False)
            os.utime(target, (self.mtime, self.mtime), follow_symlinks=False)
        return PreparedTree(is_configured=False, earlier_digests=self._prerequisites)

    def commands_may_differ(self, run: Compilation) -> bool:
        return True

    def require_own_fault(self, run: Compilation, folder: Path) -> None:
        """A rule that makes several folders does not run if an object has brought one of them."""
        outputs = (step.output for step in run.steps if step.failed and not step.objects)
        if not any((folder / in_source(output)).parent.is_dir() for output in outputs):
            raise BuildsClean("it failed, and the earlier objects may be the cause")

    def require_complete(self, run: Compilation, tree_changes: Changes) -> None:
        _require_same_links(tree_changes)


def with_companions(output: str) -> Iterator[str]:
    """An output, and where compilers, Automake and libtool put what belongs to it."""
    folder, name = posixpath.split(output)
    stem = name.removesuffix(".o")
    yield output
    if posixpath.basename(folder) == ".libs":
        folder = posixpath.dirname(folder)
        library = re.sub(r"\.(?:a|so[\d.]*)$", ".la", name)
        yield f"{folder}/{library if stem == name else f'{stem}.lo'}"
    if stem != name:
        for suffix in (".lo", ".d", ".o.d", ".dwo", ".gcno"):
            yield f"{folder}/{stem}{suffix}"
        for suffix in (".Po", ".Plo"):
            yield f"{folder}/.deps/{stem}{suffix}"


def _objects_that_hold(earlier: Earlier) -> Iterator[Step]:
    compiled, changes = earlier.compiled, earlier.read_changes
    outdated = stale.outdated_files(compiled, changes.paths, changes.added)

    @cache
    def is_opaque(number: int) -> bool:
        seen = compiled.files[number]
        is_known = seen.path in changes.before or seen.path in earlier.files
        hides_input = _HIDDEN_INPUT.search(compiled.content(seen.digest))
        return not is_known or is_fortran(seen.path) or bool(hides_input)

    steps = [step for step in compiled.steps if step.output.endswith(".o")]
    in_c = [step for step in steps if not any(map(is_fortran, step.sources))]
    if any(stale.makes_a_module(step, compiled) for step in in_c):
        return
    held = []
    lost: set[str] = set()
    for step in steps:
        is_plain = len(step.sources) == 1 and not step.objects and step.files
        if is_plain and step.files.isdisjoint(outdated) and not any(map(is_opaque, step.files)):
            held.append(step)
        else:
            lost.update(with_companions(step.output))
    # libtool's two objects of one source stand or fall together.
    yield from (step for step in held if lost.isdisjoint(with_companions(step.output)))


def _require_same_tools(earlier: Earlier) -> None:
    """A need that changed may give headers and libraries, but nothing that compiles."""
    changes = earlier.read_changes
    needs = tuple({path.partition("/")[0] + "/" for path in changes.paths} - {SOURCE})
    for path, (kind, _) in changes.before.items():
        was_read = kind in ("file", "executable") and path not in earlier.compiled.unread
        if was_read and path.startswith(needs) and not (is_source(path) or _LIBRARY.search(path)):
            raise BuildsClean(f"it uses {path}, of a build that has changed")


def _require_same_links(changes: Changes) -> None:
    """The watcher knows a file only by where its links lead."""
    for path in changes.paths:
        was_a_link = path in changes.before and changes.before[path][0] == "link"
        if was_a_link and not _LIBRARY.search(path):
            raise BuildsClean(f"the link {in_source(path)} has changed")
