"""Has a build's script print each command of its makes, and reads which target each is for.

make does not notice a changed command, so the rules of two trees have to be compared.
"""

import os
import posixpath
import re
import shutil
from collections import defaultdict
from collections.abc import Mapping
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path

_TOOLS = Path(__file__).parent
_OUTPUT = "output"
_ENTERS = re.compile(r"linkmatrix enters (\d+)\t([^\t]*)\t(.*)")
_LEAVES = re.compile(r"linkmatrix leaves (\d+)")
_TARGET = re.compile(r"[^\s]+: (?:update )?target '(.*?)' (?:due to:|does not exist)")
_REMARK = re.compile(r"g?make(\[\d+\])?: ")
_AUTOMAKES_SUBSTITUTION = re.compile(
    r"`test -f '[^']*' \|\| echo '[^']*'`|`echo \S+ \| sed '[^']*'`"
)
_GOALS_OF_ANOTHER_MAKE = re.compile(r"^bash \S+/make(?: +\w[\w./+-]*)* *$", re.MULTILINE)
_WORD = re.compile(r"[^\s'\"`=@,;:()<>|&]+")


@dataclass(frozen=True)
class Rule:
    folder: str
    environment: str
    recipe: str

    @cached_property
    def named_files(self) -> frozenset[str]:
        """Where each word would lead, if it were a path. A goal is not read, but made."""
        words = set(_WORD.findall(_GOALS_OF_ANOTHER_MAKE.sub("", self.recipe)))
        return frozenset(_resolved(self.folder, word) for word in words)

    @property
    def libraries(self) -> list[str]:
        return re.findall(r"\s-l([\w.+-]+)", self.recipe)

    @property
    def runs_unknown_programs(self) -> bool:
        """For a part of its command line, or by finding them in the job's own folders."""
        substitutes = re.search(r"`|\$\(", _AUTOMAKES_SUBSTITUTION.sub("", self.recipe))
        return bool(substitutes or re.search(r"(?:^| )PATH=\S*\$(?:SRC|OUT)\b", self.environment))


Rules = Mapping[str, set[Rule]]  # by target, in make's order; several makes may build one


@dataclass
class _Make:
    folder: str
    environment: str
    lines: list[str] = field(default_factory=list)  # of the latest target


def prepare(folder: Path, inside: str, script: str) -> tuple[str, dict[str, str]]:
    """The script and the variables of a dry run, which sees the folder at `inside`."""
    shutil.copy(_TOOLS / "probe.mk", folder)
    shutil.copyfile(_TOOLS / "make.sh", folder / "make").chmod(0o755)
    variables = {
        "GNUMAKEFLAGS": "--dry-run --always-make --keep-going --trace",
        "MAKEFILES": f"{inside}/probe.mk",
        "MAKE": f"bash {inside}/make",
        "MAKE_RESTARTS": "1",
        "JOBS": "1",
        "LC_ALL": "C",
    }
    own = '"${MAKEFILES%/*}"'
    # Nothing is installed, so other steps may fail.
    return f"exec >{own}/{_OUTPUT} 2>/dev/null; PATH={own}:$PATH; set +e; {script}", variables


def read(folder: Path, places: Mapping[str, str]) -> Rules:
    """`places` has the folders of the dry run as it saw them, by variable."""
    if (folder / _OUTPUT).is_symlink() or not (folder / _OUTPUT).is_file():
        return {}
    text = os.fsdecode((folder / _OUTPUT).read_bytes())
    for variable, place in places.items():
        text = re.sub(
            rf"(?:(?<![\w./])|(?<=-[IL])){re.escape(place)}(?![\w.-])", f"${variable}", text
        )
    rules: dict[str, set[Rule]] = defaultdict(set)
    for make, target, lines in _recipes(text.split("\n")):
        rule = Rule(make.folder, make.environment, "\n".join(lines))
        rules[_resolved(make.folder, target)].add(rule)
    return dict(rules)


def _recipes(lines: list[str]) -> list[tuple[_Make, str, list[str]]]:
    found: list[tuple[_Make, str, list[str]]] = []
    running: list[_Make] = []
    for line in lines:
        if enters := _ENTERS.fullmatch(line):
            running[int(enters[1]) :] = [_Make(enters[2], enters[3])]
        elif leaves := _LEAVES.fullmatch(line):
            del running[int(leaves[1]) :]
        elif running and (target := _TARGET.match(line)):
            running[-1].lines = []
            found.append((running[-1], target[1], running[-1].lines))
        elif running and line and not _REMARK.match(line):
            running[-1].lines.append(line)
    return found


def _resolved(folder: str, path: str) -> str:
    return posixpath.normpath(path if path.startswith("$") else posixpath.join(folder, path))
