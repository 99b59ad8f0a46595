"""What the installed headers name and define.

They are copies. The debug information names the originals, by paths that differ between sides and
perhaps by other names. So a type is found in the headers by what they say.
"""

import re
from collections import defaultdict
from collections.abc import Collection, Iterable
from functools import cached_property
from pathlib import Path

from linkmatrix.compare.prototypes import Prototypes

_SUFFIXES = (".h", ".hh", ".hpp", ".hxx", ".h++", ".H", ".cuh", ".inc", ".inl", ".ipp", ".tcc")
MAX_BYTES = 32 << 20  # of one header

_COMMENT_OR_STRING = re.compile(r'/\*.*?(?:\*/|\Z)|//[^\n]*|"(?:[^"\\\n]|\\.){0,2000}"', re.DOTALL)
_WORD = re.compile(r"\b[A-Za-z_]\w*")
_KEYWORD = re.compile(r"\b(?:struct|union|class|enum)\b")
# Macros and attributes may stand before the name, and base classes after it.
_DEFINITION = re.compile(
    r"\b(?:struct|union|class|enum)\b(?:[^;{}()=]|\(\([^;{}]{0,80}?\)\)){0,200}?"
    r"\b(\w+)(?:\s+final)?\s*(?::[^;{}()]{0,400})?\{"
)
_UNNAMED = re.compile(r"\b(?:struct|union|enum)\s*(?:\{|$)")
_MACRO_USE = re.compile(r"\w+\s*\(")
_TAG = re.compile(r"\b(?:struct|union|class|enum)\s+(\w+)")
_TYPEDEF = re.compile(r"\}\s{0,80}(\w+)\s{0,80}[;,]")
_ENUM_BODY = re.compile(r"\benum\b[^;{}()]{0,200}\{([^{}]*)")


def is_header(file: str) -> bool:
    *folders, name = file.split("/")
    return name.endswith(_SUFFIXES) or ("include" in folders and "." not in name)


class Headers:
    def __init__(self, paths: Iterable[Path]) -> None:
        self.words: set[str] = set()
        self._defined: set[str] = set()
        self._tags: set[str] = set()
        self._enumerators: set[str] = set()
        self._lines: dict[str, list[list[str]]] = defaultdict(list)  # by file name
        for path in paths:
            with path.open(encoding="latin-1") as file:
                text = _COMMENT_OR_STRING.sub(_only_newlines, file.read(MAX_BYTES))
            self.words.update(_WORD.findall(text))
            self._defined.update(_DEFINITION.findall(text), _TYPEDEF.findall(text))
            self._tags.update(_TAG.findall(text))
            self._enumerators.update(_WORD.findall(" ".join(_ENUM_BODY.findall(text))))
            self._lines[path.name].append(text.split("\n"))

    @cached_property
    def prototypes(self) -> Prototypes:
        return Prototypes("\n".join(lines) for files in self._lines.values() for lines in files)

    def mention(self, declaration: str) -> bool:
        """Takes C++ names too, such as `~box` and `vector<int>`."""
        return first_word(declaration) in self.words

    def name_type(self, name: str) -> bool:
        return name in self._tags or name in self._defined

    def define_record(self, name: str, members: Collection[str], path: str, line: int) -> bool:
        """`name` is empty for an anonymous structure. `path` and `line` are the compiler's."""
        if first_word(name) in self._defined and self.words.issuperset(members):
            return True
        return self._stands_at(name, members, path, line)

    def define_enum(self, name: str, members: Collection[str], path: str, line: int) -> bool:
        return self._enumerators.issuperset(members) or self._stands_at(name, members, path, line)

    def _stands_at(self, name: str, members: Collection[str], path: str, line: int) -> bool:
        """It finds what macros define. A private header may have an installed one's name."""
        for lines in self._lines.get(path.rpartition("/")[2], ()):
            text = lines[line - 1].strip() if 0 < line <= len(lines) else ""
            has_members = self.words.issuperset(members)
            if _MACRO_USE.match(text) and has_members:
                return True
            if _KEYWORD.search(text) and ("{" in text or not text.endswith(";")):
                words = _WORD.findall(text)
                is_unnamed = _UNNAMED.search(text) and (not name or name in self._defined)
                if is_unnamed or first_word(name) in words:
                    return True
        return False


def first_word(name: str) -> str:
    found = _WORD.search(name)
    return found[0] if found else ""


def _only_newlines(found: re.Match[str]) -> str:
    return " " + "\n" * found[0].count("\n")
