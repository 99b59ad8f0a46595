"""Which functions and variables C and C++ headers declare, and which they define too.

No preprocessor runs, so every branch of an `#if` is read, and what a macro declares is not.
"""

import re
from collections import Counter
from collections.abc import Iterable, Iterator

Member = tuple[str, str]  # its class, or "" in a namespace, and its name

_DIRECTIVE = re.compile(r"^[ \t]*#(?:.*\\\n)*.*", re.MULTILINE)
_CHARACTER = re.compile(r"'(?:[^'\\\n]|\\.)'")
_PIECE = re.compile(r"([^;{}]*)([;{}]|\Z)")
_WORD = re.compile(r"[A-Za-z_]\w*")
_OPERATOR = re.compile(r"\boperator\b\s*(?:\(\s*\))?[^(]{0,200}")
_INNERMOST = re.compile(r"<[^<>]*>|\([^()]*\)")
_NAMESPACE = re.compile(r"\bnamespace\b|\bextern\s*$")
_CLASS = re.compile(r"\b(?:struct|class|union)\b[^:=]*?(\w+)(?:\s+final)?\s*(?::[^:].*)?$")
_FUNCTION = re.compile(r"(?:(\w+)\s*::\s*)?(~?\w+)\s*@")
_VARIABLE = re.compile(r"(?:(\w+)\s*::\s*)?(\w+)\s*(?:\[[^\]]*\]\s*)*(?:,|$)")
_INSTANTIATION = re.compile(r"(?<![.>:])(?<![.>:] )\btemplate\s+(?=\w)([^;{}#]{0,400})")
_MACRO = re.compile(r"#\s*define\s+(\w+)\(")


class Prototypes:
    def __init__(self, texts: Iterable[str]) -> None:
        """The texts have no comments or strings."""
        self.classes: set[str] = set()
        self.defined: set[Member] = set()
        self.instantiated: set[str] = set()  # templates, by `extern template`
        self._declared: set[Member] = set()
        self._open: Counter[Member] = Counter()  # one file's declarations with no definition
        texts = list(texts)
        for text in texts:
            self._read(_CHARACTER.sub("0", _DIRECTIVE.sub("", text)))
            # Programs need not include another file that has the definition.
            self._declared.update(+self._open)
            self._open.clear()
        for statement in _instantiations("\n".join(texts)):
            # In `std::string box<int>::name()`, it is `name`.
            self.instantiated.update(_WORD.findall(outline(statement).rsplit("@", 1)[0])[-1:])

    def only_declare(self, member: Member) -> bool:
        """Whether that name, or one of its overloads, has its definition elsewhere."""
        return member in self._declared

    def member(self, scope: str, name: str) -> Member:
        return (scope if scope in self.classes else "", name)

    def _read(self, text: str) -> None:
        scopes: list[str | None] = [""]  # None for a function's body or an initializer
        for piece in _PIECE.finditer(text):
            words, end, scope = piece[1], piece[2], scopes[-1]
            inner = None
            if scope is not None and end in (";", "{"):
                inner = self._statement(" ".join(words[-2000:].split()), scope, end == "{")
            if end == "{":
                scopes.append(inner)
            elif end == "}" and len(scopes) > 1:
                scopes.pop()

    def _statement(self, words: str, scope: str, has_body: bool) -> str | None:
        """Gives the scope that it opens, if any."""
        if _INSTANTIATION.search(words) and not has_body:
            return None
        head, has_value, _ = outline(words).partition("=")
        if has_body and _NAMESPACE.search(head):
            return ""
        if has_body and not has_value and (found := _CLASS.search(head)):
            self.classes.add(found[1])
            return found[1]
        is_special = re.search(r"\btemplate ?< ?>", words)
        for owner, name in _FUNCTION.findall(head) or _VARIABLE.findall(head):
            member = self.member(owner or scope, name)
            if not (has_body or has_value):
                self._open[member] += 1
                continue
            self.defined.add(member)
            if owner and not is_special:
                self._open[member] -= 1
        return None


def outline(declaration: str) -> str:
    """With no template arguments, `@` for each list in parentheses, and one name for operators."""
    text, count = _OPERATOR.sub("operator", declaration).replace("->", " "), 1
    while count:
        text, count = _INNERMOST.subn(lambda found: "@" * found[0].startswith("("), text)
    return text


def _instantiations(text: str) -> Iterator[str]:
    """The explicit instantiations. Any argument of a macro that holds one may be its template."""
    for directive in _DIRECTIVE.findall(text):
        if (macro := _MACRO.search(directive)) and _INSTANTIATION.search(directive):
            for arguments in re.findall(rf"\b{macro[1]}\s*\((.*)\)", text):
                yield from outline(arguments).split(",")
        yield from _INSTANTIATION.findall(directive.replace("\\\n", " "))
    yield from _INSTANTIATION.findall(_DIRECTIVE.sub("", text))
