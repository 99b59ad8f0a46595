"""The variables of a matrix and their values, against which all that names them is checked."""

import keyword
import re
from collections.abc import Iterator

from linkmatrix.spec import order
from linkmatrix.spec.conditions import Condition, ConditionError, parse
from linkmatrix.spec.names import environment_name, is_reserved
from linkmatrix.spec.validation import suggestion, unknown
from linkmatrix.spec.yamlfile import Node
from linkmatrix.typed import is_one_letter_off, is_swapped, words

_TAKEN_WORDS = {"defined", "reason", "when", *keyword.kwlist}
_NUMBER = re.compile(r"[0-9]+[a-z]*")  # with its letters, since sm_90a is not sm_90
_SEPARATOR = re.compile(r"(?<=.)[-_., ]")


class Variables:
    """Names and values, both in the order in which they were first written."""

    def __init__(self) -> None:
        self.values: dict[str, dict[str, None]] = {}
        self.origins: dict[str, Node] = {}
        self._by_environment_name: dict[str, str] = {}

    def __iter__(self) -> Iterator[str]:
        return iter(self.values)

    def declare(self, name: str, value: str, node: Node) -> None:
        if name not in self.values:
            self._check_name(name, node)
            self.values[name] = {}
            self.origins[name] = node
        self.values[name][value] = None

    def _check_name(self, name: str, node: Node) -> None:
        if not re.fullmatch(r"[A-Za-z][A-Za-z0-9_]*", name):
            raise node.error(f"{name!r} cannot name a variable; use letters, digits and _")
        if name in _TAKEN_WORDS:
            raise node.error(f"{name!r} cannot name a variable: the word has a meaning of its own")
        upper = environment_name(name)
        if is_reserved(upper) or upper == "LD_LIBRARY_PATH":
            raise node.error(f"the variable {name!r} would shadow ${upper} in a job; rename it")
        if (other := self._by_environment_name.setdefault(upper, name)) != name:
            raise node.error(f"the variables {other!r} and {name!r} would both be ${upper}")

    def require(self, name: str, node: Node, what: str = "variable") -> None:
        if name not in self.values:
            raise node.error(unknown(what, name, self))

    def require_value(self, name: str, value: str, node: Node) -> None:
        if value not in self.values[name]:
            raise node.error(self._no_such_value(name, value))

    def condition(self, node: Node, note: str = "") -> Condition:
        try:
            condition = parse(node.data, self, node.say(""))
        except ConditionError as error:
            raise node.error(f"{error}{note}") from None
        for name, text in condition.literals:
            meant = self._value_meant(name, text)
            is_a_slip = meant is not None and (name, meant) not in condition.literals
            if is_a_slip or self._is_a_list(name, text):
                raise node.error(self._no_such_value(name, text))
        return condition

    def _value_meant(self, name: str, text: str) -> str | None:
        """The value of which the text is another spelling: 13.0 for 13, or sm_90 for 90."""
        if text in self.values[name]:
            return None
        for value in self.values[name]:
            if value.lower() == text.strip().lower() or order.compare(value, text) == 0:
                return value
            if order.spelt_like(value, text) == value:
                return value
        return next((value for value in self.values[name] if _is_near_miss(text, value)), None)

    def _is_a_list(self, name: str, text: str) -> bool:
        """Whether it is several values within one pair of quotes."""
        values = self.values[name]
        items = words(re.sub(r"\||\bor\b", " ", text))
        if text in values or len(items) < 2:
            return False
        known = [item in values for item in items]
        return all(known) or (", " in text and any(known))

    def strangers(self, condition: Condition) -> list[str]:
        """A message for each value that the condition looks for and that no cell can have."""
        return [
            self._no_such_value(name, value)
            for name, value in condition.literals
            if value not in self.values[name]
        ]

    def _no_such_value(self, name: str, value: str) -> str:
        if self._is_a_list(name, value):
            return f'{name} has no value {value!r}; give each quotes of its own: in ["a", "b"]'
        if meant := self._value_meant(name, value):
            return f"{name} has no value {value!r}; did you mean {meant!r}?"
        return f"{name} has no value {value!r}; {suggestion(value, self.values[name])}"


def _is_near_miss(text: str, value: str) -> bool:
    """A slip of the keys, or a value that lacks part of its version. Other digits are no slip."""
    text, value = text.strip().lower(), value.lower()
    if order.is_within(value, text):
        return True
    if text.isalpha() and re.match(rf"{text}[-_ :@][0-9]", value):  # gcc for gcc-13
        return True
    if _NUMBER.findall(text) != _NUMBER.findall(value):
        return False
    text, value = _SEPARATOR.sub("", text), _SEPARATOR.sub("", value)
    if text == value or is_swapped(text, value):
        return True
    # Of short words, one letter makes another: ucp and ucx.
    return max(len(text), len(value)) > 3 and is_one_letter_off(text, value)
