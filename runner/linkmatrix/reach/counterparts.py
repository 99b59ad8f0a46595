"""Finds a file of the source among those that a job compiled.

Content decides, since a build may copy or install a file first, or make it from a template.
"""

import hashlib
import posixpath
import re
from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property

from linkmatrix.reach.compilation import Compilation
from linkmatrix.reach.languages import code_lines, is_compiled_itself, is_template
from linkmatrix.reach.templates import aligned

_VALUE_IN_A_GRAMMAR = re.compile(r"[$@](?:<\w+>)?(?:[$\w]+|\[[^\]]*\])")


@dataclass(frozen=True)
class SourceFile:
    path: str
    content: bytes
    # Other files that a copy could stem from: those of equal content, or templates of one name.
    rivals: tuple[str, ...] = ()

    @cached_property
    def digest(self) -> str:
        return hashlib.sha256(self.content).hexdigest()

    @cached_property
    def code(self) -> list[str]:
        return code_lines(self.path, self.content)


@dataclass(frozen=True)
class Counterpart:
    file: int  # its place in `Compilation.files`
    lines: Mapping[int, Sequence[int]] | None = None  # what became of each line; None for a copy

    def lines_for(self, number: int) -> Sequence[int]:
        return (number,) if self.lines is None else self.lines.get(number, ())


def counterparts(
    source: SourceFile, compiled: Compilation, tracked: Collection[str], subdir: str | None = None
) -> Iterator[Counterpart]:
    """`tracked` has the paths of all source files. `subdir` is the one that was the job's $SRC."""
    stem = posixpath.basename(source.path).partition(".")[0]
    for number, seen in enumerate(compiled.files):
        if seen.digest != source.digest and not posixpath.basename(seen.path).startswith(stem):
            continue
        path = _in_repository(seen.path, subdir)
        if any(_nearness(rival, path) > _nearness(source.path, path) for rival in source.rivals):
            continue
        if seen.digest == source.digest:
            shipped = _shipped_products(source, number, compiled, tracked, subdir)
            yield Counterpart(number, _quoted(source.code, shipped) if shipped else None)
        elif path == source.path or is_template(source.path):
            content = compiled.content(seen.digest)
            # A file that is itself in the source may have been made from an older template.
            names = None if path in tracked else set(re.findall(r"\w+", content.decode("latin-1")))
            lines = aligned(source.code, code_lines(seen.path, content), names)
            if 2 * len(lines) >= sum(map(bool, source.code)):
                yield Counterpart(number, lines)


def _in_repository(path: str, subdir: str | None) -> str:
    return re.sub(r"^\$(SRC|TREE_\w+)/", lambda _: f"{subdir}/" if subdir else "", path)


def _shipped_products(
    source: SourceFile,
    number: int,
    compiled: Compilation,
    tracked: Collection[str],
    subdir: str | None,
) -> str:
    """The text of the repository's own files that name this one in a `#line`, as a parser does."""
    if is_compiled_itself(source.path):
        return ""
    name = re.escape(posixpath.basename(source.path))
    texts = []
    for seen in (compiled.files[other] for other in compiled.beside(number) if other != number):
        if _in_repository(seen.path, subdir) in tracked:
            texts.append(compiled.content(seen.digest).decode(errors="surrogateescape"))
    return "".join(text for text in texts if re.search(rf'#line \d+ "[^"]*{name}"', text))


def _quoted(code: Sequence[str], product: str) -> dict[int, list[int]]:
    """A shipped product may be older than the file, so only the code that it holds counts."""
    squeezed = "".join(product.split())
    found = {}
    for number, line in enumerate(code):
        action = line[max(line.find("{"), 0) :]
        if all("".join(part.split()) in squeezed for part in _VALUE_IN_A_GRAMMAR.split(action)):
            found[number] = [number]
    return found


def common_ending(one: Sequence[str], other: Sequence[str]) -> int:
    """How many of their last parts two paths share."""
    return len(posixpath.commonprefix([list(reversed(one)), list(reversed(other))]))


def _nearness(original: str, copy: str) -> int:
    """How alike two paths are, from their ends: the file's name counts for less than a folder."""
    (*ours, our_name), (*theirs, their_name) = original.split("/"), copy.split("/")
    return 4 * common_ending(ours, theirs) + 2 * (ours == theirs) + (our_name == their_name)
