"""Tells which lines of a file were compiled, from those that the preprocessor printed.

It prints nothing for a directive that it obeys or for the later lines of a macro's call. So a
branch of an `#if` counts whole if anything in it was printed.
"""

import re
from collections.abc import Iterator, Sequence, Set
from dataclasses import dataclass, field
from typing import NamedTuple

from linkmatrix.reach.compilation import SeenFile
from linkmatrix.reach.languages import LITERAL

CONDITIONAL = re.compile(r"\s*#\s*(if|elif|else|endif)(?:n?def)?\b")
_DEFINITION = re.compile(r"\s*#\s*define\s+(\w+)(\([^)]*\))?(.*)", re.DOTALL)
# A call that may be a statement of its own, or else a parenthesis.
_CALL = re.compile(r"(?:(?P<first>^)|(?<=[):;{}])|(?<=\belse))\s*(?P<name>[A-Za-z_]\w*)\s*\(|[()]")
_LITERAL = re.compile(LITERAL, re.VERBOSE | re.DOTALL)
_NAME = re.compile(r"\b[A-Za-z_]")


class Statement(NamedTuple):
    """A line, with those that backslashes join to it."""

    numbers: range
    text: str


class Macro(NamedTuple):
    name: str
    numbers: range
    has_code: bool  # which only a use of it can show to be sound, unlike a number or a string


@dataclass
class _Branch:
    directive: Statement | None
    statements: list[Statement] = field(default_factory=list)
    conditionals: list[list["_Branch"]] = field(default_factory=list)
    taken: bool = False


def compiled_lines(code: Sequence[str], seen: SeenFile) -> set[int]:
    top = _branches(code, seen.printed | seen.emptied)
    read = sorted(_read(top), key=lambda statement: statement.numbers.start)
    numbers = {number for statement in read for number in statement.numbers}
    return numbers.difference(_dropped_arguments(read, seen))


def without_literals(text: str) -> str:
    return _LITERAL.sub("", text)


def is_directive(text: str) -> bool:
    return text.lstrip().startswith("#")


def directive_lines(code: Sequence[str]) -> set[int]:
    return {n for numbers, text in statements(code) if is_directive(text) for n in numbers}


def macros(code: Sequence[str]) -> Iterator[Macro]:
    for numbers, text in statements(code):
        if found := _DEFINITION.match(text):
            name, _, body = found.groups()
            yield Macro(name, numbers, bool(_NAME.search(without_literals(body))))


def statements(code: Sequence[str]) -> Iterator[Statement]:
    start = 1
    for number in range(1, len(code)):
        if not code[number].endswith("\\") or number == len(code) - 1:
            text = "".join(line.removesuffix("\\") for line in code[start : number + 1])
            yield Statement(range(start, number + 1), text)
            start = number + 1


def _branches(code: Sequence[str], evidence: Set[int]) -> _Branch:
    top = _Branch(None)
    open_branches = [top]
    for statement in statements(code):
        found = CONDITIONAL.match(statement.text)
        word = found[1] if found else None
        if word == "if":
            open_branches[-1].conditionals.append([])
        elif word and len(open_branches) > 1:
            open_branches.pop()
        else:
            word = None
        if word in ("if", "elif", "else"):
            branch = _Branch(statement)
            open_branches[-1].conditionals[-1].append(branch)
            open_branches.append(branch)
            continue
        open_branches[-1].statements.append(statement)
        if not word and not evidence.isdisjoint(statement.numbers):
            for branch in open_branches:
                branch.taken = True
    return top


def _read(top: _Branch) -> Iterator[Statement]:
    waiting = [top]
    while waiting:
        branch = waiting.pop()
        yield from branch.statements
        for alternatives in branch.conditionals:
            taken = [place for place, each in enumerate(alternatives) if each.taken]
            waiting += [alternatives[place] for place in taken]
            # No condition is evaluated after the one that holds.
            evaluated = alternatives[: taken[-1] + 1] if taken else alternatives
            yield from (each.directive for each in evaluated if each.directive)


@dataclass
class _Call:
    name: str
    stands_first: bool  # on its line, and inside no other call
    lines: set[int]
    arguments: str = ""


def _dropped_arguments(read: Sequence[Statement], seen: SeenFile) -> Iterator[int]:
    """The lines of each call that a macro made nothing of, as `assert` does under NDEBUG."""
    for call in _calls(read):
        vanished = call.stands_first and seen.printed.isdisjoint(call.lines)
        if (vanished or call.name in seen.drops) and _NAME.search(call.arguments):
            yield from call.lines


def _calls(read: Sequence[Statement]) -> Iterator[_Call]:
    """The outermost ones."""
    depth, call = 0, None
    for numbers, line in read:
        if is_directive(line):
            continue
        text, start = without_literals(line), 0
        for token in _CALL.finditer(text):
            if depth == 0 and token["name"]:
                call, start = _Call(token["name"], token["first"] is not None, set()), token.end()
            depth = max(depth + (-1 if token[0] == ")" else 1), 0)
            if depth == 0 and call:
                call.lines.update(numbers)
                call.arguments += text[start : token.start()]
                yield call
                call = None
        if call:
            call.lines.update(numbers)
            call.arguments += text[start:]
