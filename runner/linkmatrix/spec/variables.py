"""The variables of a matrix and their values, against which all that names them is checked."""

import keyword
import re
from collections.abc import Iterator

from linkmatrix.spec import order
from linkmatrix.spec.conditions import Condition, ConditionError, parse
from linkmatrix.spec.names import environment_name, is_reserved
from linkmatrix.spec.validation import suggestion, unknown
from linkmatrix.spec.yamlfile import Node

_TAKEN_WORDS = {"defined", "reason", "when", *keyword.kwlist}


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
            if meant is not None and (name, meant) not in condition.literals:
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
        return None

    def strangers(self, condition: Condition) -> list[str]:
        """A message for each value that the condition looks for and that no cell can have."""
        return [
            self._no_such_value(name, value)
            for name, value in condition.literals
            if value not in self.values[name]
        ]

    def _no_such_value(self, name: str, value: str) -> str:
        if meant := self._value_meant(name, value):
            return f"{name} has no value {value!r}; did you mean {meant!r}?"
        return f"{name} has no value {value!r}; {suggestion(value, self.values[name])}"
