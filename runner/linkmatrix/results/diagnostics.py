"""Reads the warnings of compilers, assemblers and linkers from a build's log."""

import posixpath
import re
from collections.abc import Iterable
from dataclasses import dataclass, replace

from linkmatrix.results import log_paths
from linkmatrix.results.log_paths import MakeFolders
from linkmatrix.results.torn_lines import PLACELESS, Tally
from linkmatrix.text import shorten

_LONGEST_LINE = 2_000  # the middle of a longer one is not read
_FILE = r"(?<![^\s:])(?P<file>[^\s:]+)"
_PLACE = rf"{_FILE}:(?P<line>\d{{1,9}})(?:[:.](?P<column>\d{{1,9}})(?:-\d+)?)?"
_SAYS = r"[Ww]arning: (?P<message>.+)"
_TOOL = (
    r"(?:\S*[/-])?(?P<tool>cc1\w*|f951|lto1|gcc|g\+\+|cc|c\+\+|gfortran|clang(?:\+\+)?|as"
    r"|ld(?:\.\w+)?|nvcc|nvlink|ptxas|<command[- ]line>)(?:-[\d.]+)?"
)

_AT_A_LINE = re.compile(rf"{_PLACE}: {_SAYS}")  # gcc, clang, as; ld with debug information
_OF_NVCC = re.compile(
    rf"{_FILE}\((?P<line>\d{{1,9}})\): warning(?: (?P<option>#[\w-]+))?: (?P<message>.+)"
)
_IN_AN_OBJECT = re.compile(rf"{_FILE}:(?:\(\S+\+(?P<offset>0x[0-9a-f]+)\)|function \S+): {_SAYS}")
_OF_A_TOOL = re.compile(rf"^{_TOOL}(?:: | |[^:;]{{0,300}}; )[Ww]arning *: (?P<message>.+)")
_FORTRAN_PLACE = re.compile(rf"{_PLACE}:$")
_FORTRAN_END = re.compile(rf"^(?:{_SAYS}|(?:Fatal )?Error:)")
_OPTION = re.compile(r" \[(-[Wf][^\]\s]*|-pedantic)\]$")

_FUNCTION = re.compile(rf"{_FILE}: (?:In (?P<name>(?!file included).+)|At (?:top|global) .+):$")
_CALLER = re.compile(rf"^ +inlined from .* at {_PLACE}[:,]$")
_INSTANTIATION = re.compile(rf"{_PLACE}: +required from here$")
_MACRO_NOTE = re.compile(rf"{_PLACE}: note: in (?P<kind>expansion|definition) of macro ")
_QUOTE = re.compile(r"^ *(\d{1,9}) \|(.*)")
_CARET = re.compile(r"^[ \t~]*\^[ \t~]*$")

_HEADER = re.compile(r"\.(?:h|hh|hpp|hxx|h\+\+|cuh|inc|inl|ipp|tcc|def|fh)$", re.I)
_SOURCE = re.compile(r"\.(?:c|cc|cpp|cxx|c\+\+|cu|hip|f|for|f\d\d|s|asm|i|ii|l|y)$", re.I)
# make and Doxygen write in a compiler's form, with neither a column nor an option.
_NOT_A_COMPILERS = re.compile(
    r"(?:overriding|ignoring old) (?:recipe|commands)|document|[@\\]param"
)


@dataclass(frozen=True, slots=True)
class Diagnostic:
    """One warning. That of a macro or a system header stands where the project's code uses it."""

    file: str  # as much of its path as the compiler printed; empty where it names none
    line: int | None
    column: int
    message: str
    option: str | None
    paths: tuple[str, ...] = ()  # where `file` may lie, going by make's folders
    function: str = ""
    quote: str = ""  # its line of source, if the compiler showed that
    origin: tuple[str, str] | None = None  # the name and quote of the macro's or header's file

    @property
    def name(self) -> str:
        return posixpath.basename(self.file)

    @property
    def wording(self) -> str:
        """The message without what shifts between builds: numbers, folders and kinds of quotes."""
        words = re.sub(r"[`‘’\"]", "'", self.message)  # noqa: RUF001
        words = re.sub(r"(?<![^\s'(])[^\s'(]*/", "", words)
        words = re.sub(r"[^\s'(]+(?=:\d+:\d+)", "", words)
        return re.sub(r"0x[0-9a-f]+|<U[0-9a-f]+>|\d+", "0", words)

    def lies_apart_from(self, other: "Diagnostic") -> bool:
        """Whether they are in two files of one name, which make compiled in different folders."""
        if not self.paths or not other.paths or _HEADER.search(self.file):
            return False
        return not log_paths.may_share_a_file(self.paths, other.paths)


def read_warnings(lines: Iterable[str]) -> tuple[list[Diagnostic], Tally]:
    """Each warning once, however often its file was included or compiled."""
    reader, tally = _Reader(), Tally()
    for line in lines:
        if len(line) > _LONGEST_LINE:
            line = shorten(line, _LONGEST_LINE)
        reader.read(line.rstrip())
        tally.read(line.rstrip())
    found = reader.found
    if reader.folders.side_by_side:
        found = [replace(each, paths=(*each.paths, each.file)) for each in found]
    return once_each(found), tally


def once_each(found: Iterable[Diagnostic]) -> list[Diagnostic]:
    by_place: dict[object, list[Diagnostic]] = {}
    for each in dict.fromkeys(found):
        words = each.wording if each.file else each.message
        known = by_place.setdefault((each.name, each.line, each.column, words, each.option), [])
        if not any(_repeats(each, earlier) for earlier in known):
            known.append(each)
    return [each for known in by_place.values() for each in known]


def _repeats(one: Diagnostic, other: Diagnostic) -> bool:
    return log_paths.may_be_one_file(one.file, other.file) and not one.lies_apart_from(other)


class _Reader:
    """Under `make -j`, any line may be followed by those of another compiler."""

    def __init__(self) -> None:
        self.found: list[Diagnostic] = []
        self.folders = MakeFolders()
        self._functions: dict[str, str] = {}  # the one that gcc last named, by file
        self._use: re.Match[str] | None = None  # of a system header, by the next warning's code
        self._fortran: Diagnostic | None = None  # a place that waits for its message
        self._takes_notes = False  # whether a macro's expansion belongs to the last warning
        self._since_warning = 0  # lines
        self._previous = ""

    def read(self, line: str) -> None:
        self._since_warning += 1
        if quote := _QUOTE.match(line):
            self._keep_quote(int(quote[1]), quote[2])
        elif self._since_warning == 2 and self.found and _CARET.match(line):
            self._keep_quote(self.found[-1].line, self._previous)
        elif "arning" in line and (warning := self._warning(line)):
            self._add(warning)
        elif ":" in line:
            self._read_context(line)
        self._previous = line

    def _warning(self, line: str) -> Diagnostic | None:
        if found := _AT_A_LINE.search(line):
            warning = _saying(self._at(found), found["message"])
            return warning if _is_a_compilers(warning) else None
        if found := _OF_NVCC.search(line):
            return replace(_saying(self._at(found), found["message"]), option=found["option"])
        if found := _IN_AN_OBJECT.search(line):
            place = replace(self._at(found), column=int(found["offset"] or "0", 16))
            return _saying(place, found["message"])
        nowhere = Diagnostic("", None, 0, "", None)
        if found := _OF_A_TOOL.match(line):
            return _saying(nowhere, f"{found['tool']}: {found['message']}")
        if found := PLACELESS.fullmatch(line):
            return _saying(nowhere, found["message"])
        if self._fortran and (found := _FORTRAN_END.match(line)) and found["message"]:
            place, self._fortran = self._fortran, None
            return _saying(place, found["message"])
        return None

    def _add(self, warning: Diagnostic) -> None:
        if self._use and log_paths.is_system_file(warning.file):
            warning = _used_at(warning, self._at(self._use))
        self.found.append(warning)
        self._use, self._takes_notes, self._since_warning = None, True, 0

    def _read_context(self, line: str) -> None:
        if " directory " in line:
            self.folders.read(line)
        if found := _CALLER.match(line) or _INSTANTIATION.search(line):
            if not self._use and not log_paths.is_system_file(log_paths.tail(found["file"])):
                self._use = found
        elif found := _FUNCTION.search(line):
            self._functions[found["file"]] = found["name"] or ""
        elif found := _FORTRAN_PLACE.search(line):
            if found["column"] and " from " not in line:
                self._fortran = self._at(found)
        elif _FORTRAN_END.match(line):
            self._fortran = None
        elif ": note: " in line or "error: " in line:
            self._read_note(line)

    def _read_note(self, line: str) -> None:
        self._use = None
        found = _MACRO_NOTE.search(line)
        if not found:
            self._takes_notes = False
        elif self._takes_notes and found["kind"] == "expansion":
            self.found[-1] = _used_at(self.found[-1], self._at(found))

    def _keep_quote(self, line: int | None, text: str) -> None:
        quote = " ".join(text.split())
        if self._fortran and self._fortran.line == line:
            self._fortran = replace(self._fortran, quote=quote)
        elif self.found and self.found[-1].line == line and not self.found[-1].quote:
            self.found[-1] = replace(self.found[-1], quote=quote)

    def _at(self, found: re.Match[str]) -> Diagnostic:
        parts = found.groupdict()
        return Diagnostic(
            file=log_paths.tail(found["file"]),
            line=int(found["line"]) if "line" in parts else None,
            column=int(parts.get("column") or 0),
            message="",
            option=None,
            paths=self.folders.paths(found["file"]),
            function=self._functions.get(found["file"], ""),
        )


def _saying(place: Diagnostic, words: str) -> Diagnostic:
    words = log_paths.without_temporary_names(words)
    if option := _OPTION.search(words):
        return replace(place, message=words[: option.start()], option=option[1])
    return replace(place, message=words)


def _used_at(warning: Diagnostic, place: Diagnostic) -> Diagnostic:
    origin = warning.origin or (warning.name, warning.quote)
    return replace(place, message=warning.message, option=warning.option, origin=origin)


def _is_a_compilers(warning: Diagnostic) -> bool:
    if warning.message == "(1)":  # half of a warning of gfortran that has two places
        return False
    if warning.option:
        return True
    is_code = bool(_SOURCE.search(warning.file) or _HEADER.search(warning.file))
    return is_code and bool(warning.column or not _NOT_A_COMPILERS.search(warning.message))
