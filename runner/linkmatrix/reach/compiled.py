"""Which lines of the files that a job read its compiler saw, after preprocessing."""

import re
from functools import cached_property

from linkmatrix.dependencies import closure
from linkmatrix.reach.compilation import Compilation
from linkmatrix.reach.languages import code_lines
from linkmatrix.reach.preprocessor import Macro, compiled_lines, macros

_MENTION_ONLY = re.compile(r"\s*#\s*(undef|ifn?def)\b")
_USED = ""  # stands for any use outside a definition


class CompiledLines:
    def __init__(self, compilation: Compilation) -> None:
        self._compilation = compilation
        self._files: dict[int, _File] = {}
        self._users: dict[str, set[str]] = {}

    def has(self, file: int, line: int) -> bool:
        """A macro's body counts only if the macro was expanded somewhere."""
        read = self._file(file)
        if line not in read.lines:
            return False
        macro = read.macros.get(line)
        if macro is None or not macro.has_code:
            return True
        return _USED in closure([macro.name], self._users_of)

    def _file(self, number: int) -> "_File":
        if number not in self._files:
            self._files[number] = _File(self._compilation, number)
        return self._files[number]

    @cached_property
    def _contents(self) -> list[bytes]:
        return [self._compilation.content(seen.digest) for seen in self._compilation.files]

    def _users_of(self, name: str) -> set[str]:
        """The macros whose bodies hold the name, or else `_USED`."""
        if name != _USED and name not in self._users:
            self._users[name] = self._find_users(name)
        return self._users.get(name, set())

    def _find_users(self, name: str) -> set[str]:
        users: set[str] = set()
        word, needle = re.compile(rf"\b{name}\b"), name.encode(errors="surrogateescape")
        for number, content in enumerate(self._contents):
            if needle not in content:
                continue
            read = self._file(number)
            for line in read.lines:
                text = read.code[line]
                if name not in text or not word.search(text) or _MENTION_ONLY.match(text):
                    continue
                if line not in read.macros:
                    return {_USED}
                users.add(read.macros[line].name)
        return users


class _File:
    def __init__(self, compilation: Compilation, number: int) -> None:
        seen = compilation.files[number]
        self.code = code_lines(seen.path, compilation.content(seen.digest))
        self.lines = compiled_lines(self.code, seen.printed, seen.emptied)
        self.macros: dict[int, Macro] = {
            line: macro for macro in macros(self.code) for line in macro.numbers
        }
