"""Which lines of the files that a job read its compiler saw, after preprocessing."""

import re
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
        word, needle, count = re.compile(rf"\b{name}\b"), name.encode(errors="surrogateescape"), 0
        for number in self._compilation.beside(defined_in):
            if self._compilation.files[number].path[0] == "$" and needle in self._contents[number]:
                read = self._file(number)
                lines = (read.code[line] for line in read.lines if name in read.code[line])
                count += sum(len(word.findall(without_literals(line))) for line in lines)
        return count == 1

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
        users: set[str] = set()
        word, needle = re.compile(rf"\b{name}\b"), name.encode(errors="surrogateescape")
        for number in files:
            if name == _USED or needle not in self._contents[number]:
                continue
            read = self._file(number)
            for line in (line for line in read.lines if name in read.code[line]):
                if not word.search(_MENTION_ONLY.sub("", without_literals(read.code[line]))):
                    continue
                if line not in read.macros:
                    return {_USED}
                users.add(read.macros[line].name)
        return users


class _File:
    def __init__(self, compilation: Compilation, number: int) -> None:
        seen = compilation.files[number]
        self.code = code_lines(seen.path, compilation.content(seen.digest))
        self.lines = compiled_lines(self.code, seen)
        self.macros: dict[int, Macro] = {
            line: macro for macro in macros(self.code) for line in macro.numbers
        }
