"""Finds the functions that C or C++ defines. gcov knows only those of which code was made."""

import re
from collections.abc import Iterable, Iterator

from linkmatrix.reach.coverage import Extent
from linkmatrix.reach.preprocessor import Statement, without_literals

_TOKEN = re.compile(r"[(){};]|[^(){};]+")
_FUNCTION = re.compile(r"(?P<name>\boperator\b[^(]*|~?\w+)\s*\(\)[^=]*$")
_TYPE = re.compile(
    r"\b(class|struct|union|enum|namespace)\b(\s+\w+\s*\(|[\w\s]*$|[^(]*[^:(]:(?!:))"
)
_ATTRIBUTE = re.compile(r"\b(__attribute__|__declspec|alignas|decltype)\s*\(\)")


def functions(statements: Iterable[Statement]) -> Iterator[Extent]:
    """The outermost ones, each from its opening brace. `statements` hold no directive."""
    head, parentheses, braces, opened = "", 0, 0, Extent("", 0, 0)
    for number, token in _tokens(statements):
        if braces:
            braces += (token == "{") - (token == "}")
            if not braces:
                yield opened._replace(last=number)
        elif token in ("(", ")"):
            parentheses = max(parentheses + (1 if token == "(" else -1), 0)
            head += "" if parentheses else "()"
        elif parentheses:
            continue
        elif token not in ("{", "}", ";"):
            head += f" {token}"
        else:
            found = _FUNCTION.search(_ATTRIBUTE.sub("", head))
            if token == "{" and found and not _TYPE.search(head):
                braces, opened = 1, Extent(found["name"].strip(), number, number)
            head = ""


def _tokens(statements: Iterable[Statement]) -> Iterator[tuple[int, str]]:
    for numbers, text in statements:
        yield from ((numbers.start, each) for each in _TOKEN.findall(without_literals(text)))
