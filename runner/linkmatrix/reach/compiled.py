"""Which lines of the files that a job read its compiler saw, after preprocessing."""

import re
from collections.abc import Iterator
from functools import cached_property

from linkmatrix.dependencies import closure
from linkmatrix.reach.compilation import Compilation
from linkmatrix.reach.languages import code_lines
from linkmatrix.reach.preprocessor import Macro, compiled_lines, macros, without_literals

_MENTION_ONLY = re.compile(r"#\s*(undef|(el)?ifn?def)\s+\w+|\bdefined\b[\s(]*\w+")
_USED = ""  # stands for any use outside a definition


class CompiledLines:
    def __init__(self, compilation: Compilation) -> None:
        self._compilation = compilation
        self._files: dict[int, _File] = {}
        self._expanded: dict[tuple[int, str], bool] = {}

    def has(self, file: int, line: int) -> bool:
        """A macro's body counts only if the macro was expanded somewhere."""
        read = self._file(file)
        if line not in read.lines:
            return False
        macro = read.macros.get(line)
        if macro is None or not macro.has_code:
            return True
        if (file, macro.name) not in self._expanded:
            self._expanded[file, macro.name] = self._is_expanded(macro.name, file)
        return self._expanded[file, macro.name]

    def is_named_once(self, name: str, defined_in: int) -> bool:
        """In the code of the job's own files. Those of the system call nothing in them by name."""
        beside = self._compilation.beside(defined_in)
        own = [number for number in beside if self._compilation.files[number].path[0] == "$"]
        word = re.compile(rf"\b{name}\b")
        return sum(len(word.findall(code)) for code, _ in self._lines_with(name, own)) == 1

    def _file(self, number: int) -> "_File":
        if number not in self._files:
            self._files[number] = _File(self._compilation, number)
        return self._files[number]

    @cached_property
    def _contents(self) -> list[bytes]:
        return [self._compilation.content(seen.digest) for seen in self._compilation.files]

    def _is_expanded(self, name: str, defined_in: int) -> bool:
        beside = self._compilation.beside(defined_in)
        return _USED in closure([name], lambda each: self._users(each, beside))

    def _users(self, name: str, files: list[int]) -> set[str]:
        """The macros whose bodies hold the name, or else `_USED`."""
        if name == _USED:
            return set()
        users, word = set(), re.compile(rf"\b{name}\b")
        for code, macro in self._lines_with(name, files):
            if word.search(_MENTION_ONLY.sub("", code)):
                if not macro:
                    return {_USED}
                users.add(macro.name)
        return users

    def _lines_with(self, text: str, files: list[int]) -> Iterator[tuple[str, Macro | None]]:
        """The compiled ones, less their literals, each with the macro that it helps to define."""
        needle = text.encode(errors="surrogateescape")
        for read in (self._file(number) for number in files if needle in self._contents[number]):
            for line in (line for line in read.lines if text in read.code[line]):
                yield without_literals(read.code[line]), read.macros.get(line)


class _File:
    def __init__(self, compilation: Compilation, number: int) -> None:
        seen = compilation.files[number]
        self.code = code_lines(seen.path, compilation.content(seen.digest))
        self.lines = compiled_lines(self.code, seen)
        self.macros: dict[int, Macro] = {
            line: macro for macro in macros(self.code) for line in macro.numbers
        }
