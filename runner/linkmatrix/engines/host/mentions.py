"""The paths that a text file or a program mentions. Nothing is run to find them."""

import glob
import os
import re
from collections.abc import Collection, Iterator, Mapping
from pathlib import Path
from string import Template

from linkmatrix.engines.host import stamps
from linkmatrix.linkcheck.binary import dynamic, elf
from linkmatrix.linkcheck.binary.reader import Unreadable, open_reader
from linkmatrix.store import tree

_MOST_BYTES = 1 << 20  # that are read of a file; the rest is data, or an installer's payload
_PATH = r"""[^\s'"`;:,(){}<>|&$=\\]*"""
_EXPANSION = r"\$\w+|\$\{[^{}/]*\}|\$\([^()/]*\)|`[^`/]*`"
_TARGET = r"""("[^"\n]*"|'[^'\n]*'|\$\([^()\n]*\)|[^\s;|&<>()'"])+"""
_REDIRECTION = re.compile(rf"""(?<!\S)[\d&]?>[>|]?[ \t]*{_TARGET}""")
_COMMENT = re.compile(r"^[ \t]*#(?!!|[ \t]*(include|define)\b).*", re.MULTILINE)
_QUOTE_IN_PATH = re.compile(r"""(\$\w+|[)}])"(?=/)""")  # as in "$OUT"/lib
# After an option such as -I, or after anything that is no part of a longer path.
_ABSOLUTE = re.compile(rf"(?:(?<![\w./)}}`*~])|(?<=-[A-Za-z])|(?<=-isystem))/{_PATH}")
_QUOTED = re.compile(r"""["'](/[^"'\n]*)["']""")
_RELATIVE = re.compile(rf"""(?:(?:\$\w+|[)}}`])"?/|(?<![\w./])(?=\.\.?/))({_PATH})""")
_IMPORT = re.compile(r"^[ \t]*(?:import|from)[ \t]+(\w+)", re.MULTILINE)


def in_job(script: str, env: Mapping[str, str]) -> set[str]:
    """The absolute paths in a job's script and variables, with what their wildcards match."""
    read = Template(_without_noise(script))
    only_written = set(Template(_COMMENT.sub("", script)).get_identifiers())
    only_written -= set(read.get_identifiers())
    text = read.safe_substitute(env)
    # What is known only at run time, as in /opt/gcc-$version/bin, may be anything.
    text = re.sub(rf"(?<=[\w/.-])({_EXPANSION})", "*", text)
    paths = _absolute(text)
    for name, value in env.items():
        if name in only_written:
            continue
        paths |= _absolute(value)
        paths.update(part for part in value.split(":") if part.startswith("/"))
    for pattern in [path for path in paths if "*" in path or "?" in path]:
        folder = re.sub(r"(/\*+)+/?$", "", pattern)
        if not folder.lstrip("/").startswith("*"):
            paths.update(glob.glob(folder))  # noqa: PTH207 - it takes any text as a pattern
    return paths


def words_in(script: str, env: Mapping[str, str]) -> set[str]:
    """Any of them may be the name of a program."""
    return set(re.findall(r"[\w.+-]+", " ".join([_without_noise(script), *env.values()])))


def in_source(folder: Path) -> set[str]:
    """The absolute paths in a source's text files."""
    paths: set[str] = set()
    for _, item in tree.walk(folder):
        if item.is_file(follow_symlinks=False):
            text = _text(Path(item))
            found = _absolute(text)
            # These do not count whole, so what follows ROOT = /opt in $(ROOT)/tool must be found.
            roots = [path for path in found if path != "/" and stamps.is_general(path)]
            paths |= found | _below(roots, text)
    return paths


def in_file(program: Path, real: Path) -> set[str]:
    """What a text file leads to, or where a binary looks for its libraries."""
    if not (text := _text(real)):
        return set(_run_paths(real))
    paths = _absolute(text)
    folders = {str(program.parent), str(real.parent), *filter(os.path.isdir, paths)}
    paths |= _below(folders, text)
    for module in _IMPORT.findall(text):
        paths.add(f"{real.parent}/{module}.py")
        paths.update(map(str, real.parent.glob(f"{module}/**/*.py")))
    return paths


def _below(folders: Collection[str], text: str) -> set[str]:
    if not folders:
        return set()
    relatives = set(_RELATIVE.findall(text))
    return {f"{folder}/{relative}" for folder in folders for relative in relatives}


def _absolute(text: str) -> set[str]:
    return {*_ABSOLUTE.findall(text), *_QUOTED.findall(text)}


def _without_noise(script: str) -> str:
    """Neither a comment nor a file that the script writes is an input."""
    read = _REDIRECTION.sub(" ", _COMMENT.sub("", script))
    return _QUOTE_IN_PATH.sub(r"\1", read)


def _text(file: Path) -> str:
    """The lines that may name another file. Empty for a binary."""
    try:
        with file.open("rb") as opened:
            start = opened.read(256)
            if b"\0" in start:
                return ""
            text = os.fsdecode((start + opened.read(_MOST_BYTES)).partition(b"\0")[0])
    except OSError:
        return ""
    lines = [line for line in text.splitlines() if "/" in line or "import" in line]
    return _without_noise("\n".join(lines))


def _run_paths(binary: Path) -> Iterator[str]:
    try:
        with open_reader(str(binary)) as reader:
            table = dynamic.Dynamic(elf.Elf(reader))
    except (OSError, Unreadable):
        return
    libraries = table.strings(dynamic.NEEDED)
    yield from (library for library in libraries if library.startswith("/"))
    for entry in (*table.folders(dynamic.RPATH), *table.folders(dynamic.RUNPATH)):
        folder = Template(entry).safe_substitute(ORIGIN=binary.parent)
        if folder.startswith("/"):
            yield from (f"{folder}/{library}" for library in libraries)
