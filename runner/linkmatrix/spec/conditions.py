"""`when` and `where`: Python's syntax, parsed once and turned into a function of a cell's values.

Nothing is ever evaluated as Python. Every operand is text, so `12.10` means what was typed.
"""

import ast
import json
import operator
import re
import warnings
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, field
from itertools import pairwise

from linkmatrix.errors import InputError
from linkmatrix.spec import order
from linkmatrix.text import shorten, unknown, visible

MAX_LENGTH = 10_000
MAX_DEPTH = 50
_SHOWN = 200  # characters of a condition in a message

Values = Mapping[str, str]
Predicate = Callable[[Values], bool]
Operand = Callable[[Values], str | None]

_ORDERS = {ast.Lt: operator.lt, ast.LtE: operator.le, ast.Gt: operator.gt, ast.GtE: operator.ge}
_GRAMMAR = 'conditions have == != < <= > >= in, and or not, defined(x) and "quoted text"'


class ConditionError(ValueError):
    pass


class Unordered(InputError):
    """For this cell, a condition's result hangs on values that have no order, or two."""


@dataclass(frozen=True, slots=True)
class Condition:
    text: str
    holds: Predicate = field(compare=False)
    names: frozenset[str]
    literals: tuple[tuple[str, str], ...]  # each variable and text that are tested for equality


def quote(value: str) -> str:
    """The value as a condition spells it."""
    return visible(json.dumps(value, ensure_ascii=False))


def parse(text: str, variables: Iterable[str], place: str = "") -> Condition:
    """`place` is where it was written. It begins the message if `holds` raises `Unordered`."""
    if len(text) > MAX_LENGTH:
        raise ConditionError(f"the condition is longer than the limit of {MAX_LENGTH:,} characters")
    source = re.sub(r"[\r\n]+\s*", " ", text.strip())
    if source.lower() in ("true", "false"):
        always = source.lower() == "true"
        return Condition(source, lambda _: always, frozenset(), ())
    try:
        with warnings.catch_warnings(action="ignore"):
            tree = ast.parse(source, mode="eval")
    except (SyntaxError, ValueError, RecursionError, MemoryError) as error:
        hint = "name a variable without ${ }" if "${" in source else _GRAMMAR
        if isinstance(error, SyntaxError) and "U+" in error.msg:
            hint = error.msg  # names a pasted curly quote or no-break space
        raise ConditionError(
            f"cannot read the condition {shorten(source, _SHOWN)!r}; {hint}"
        ) from error
    if b"#" in source.encode()[tree.body.end_col_offset :]:  # it would hide all the lines after it
        raise ConditionError("a condition cannot hold a # comment; put it outside the YAML text")
    compiler = _Compiler(source, tuple(variables), place)
    holds = compiler.predicate(tree.body, 0)
    return Condition(source, holds, frozenset(compiler.names), tuple(compiler.literals))


class _Compiler:
    def __init__(self, source: str, variables: tuple[str, ...], place: str) -> None:
        self.place = place
        self.source = source.encode()
        self.variables = variables
        self.names: set[str] = set()
        self.literals: list[tuple[str, str]] = []

    def predicate(self, node: ast.expr, depth: int) -> Predicate:
        if depth > MAX_DEPTH:
            raise ConditionError(f"the condition nests deeper than the limit of {MAX_DEPTH} levels")
        match node:
            case ast.BoolOp(op=joint, values=operands):
                parts = [self.predicate(part, depth + 1) for part in operands]
                return _joined(parts, decisive=isinstance(joint, ast.Or))
            case ast.UnaryOp(op=ast.Not(), operand=operand):
                return _negated(self.predicate(operand, depth + 1))
            case ast.Call(ast.Name("defined"), [ast.Name(name) | ast.Constant(str(name))], []):
                variable = self.variable(name)
                return lambda values: variable in values
            case ast.Compare(left=first, ops=ops, comparators=rest):
                pairs = zip(ops, pairwise([first, *rest]), strict=True)
                links = [self.comparison(left, op, right) for op, (left, right) in pairs]
                return _joined(links, decisive=False)
        raise ConditionError(f"{self.shown(node)} is not a comparison; {_GRAMMAR}")

    def comparison(self, left: ast.expr, op: ast.cmpop, right: ast.expr) -> Predicate:
        match op, right:
            case ast.Eq() | ast.NotEq(), _:
                test = self.one_of(left, [right])
            case ast.In() | ast.NotIn(), ast.List(items) | ast.Tuple(items) | ast.Set(items):
                test = self.one_of(left, items)
            case ast.In() | ast.NotIn(), ast.Name():
                test = self.both(left, right, lambda part, whole: part in whole)
            case ast.In() | ast.NotIn(), _:
                raise ConditionError(f'in takes a list such as ["a", "b"], not {self.shown(right)}')
            case ast.Is() | ast.IsNot(), _:
                raise ConditionError("compare with == or !=, not with is")
            case _:
                test = self.ordering(left, _ORDERS[type(op)], right)
        return _negated(test) if isinstance(op, ast.NotEq | ast.NotIn) else test

    def ordering(
        self, left: ast.expr, relation: Callable[[int, int], bool], right: ast.expr
    ) -> Predicate:
        def test(first: str, second: str) -> bool:
            rank = order.compare(first, second)
            if rank is None and isinstance(left, ast.Name):
                raise self.unordered(left.id, first, second)
            if rank is None:
                raise self.unordered(self.typed(right), second, first)
            holds = relation(rank, 0)
            other = order.other_reading(first, second)
            if other and relation(other.rank, 0) != holds:
                raise self.two_readings(left, right, first, second, f"as {other.name}")
            for bound, series, value in (right, second, first), (left, first, second):
                is_in_series = isinstance(bound, ast.Constant) and order.is_within(value, series)
                if is_in_series and relation(0, 0) != holds:
                    reading = f"if {series} is the whole series, and not {series}.0"
                    raise self.two_readings(left, right, first, second, reading)
            return holds

        return self.both(left, right, test)

    def two_readings(
        self, left: ast.expr, right: ast.expr, first: str, second: str, reading: str
    ) -> Unordered:
        name = self.typed(left if isinstance(left, ast.Name) else right)
        pair = shorten(f"{quote(first)} and {quote(second)}", _SHOWN)
        return Unordered(
            f"{self.place}{pair} rank one way as versions, and another {shorten(reading, _SHOWN)}; "
            f"name the values with `{name} in [...]`"
        )

    def unordered(self, name: str, value: str, other: str) -> Unordered:
        value, other = shorten(value, _SHOWN), shorten(other, _SHOWN)
        advice = (
            f"name the values with `{name} in [...]`, or keep this one out with "
            f"`{name} != {quote(value)} and ...`"
        )
        if meant := order.spelt_like(value, other):
            advice = f"write {quote(meant)}, or {advice}"
        return Unordered(
            f"{self.place}{name} is {quote(value)} in a cell, which has no order in common with "
            f"{quote(other)}; {advice}"
        )

    def one_of(self, subject: ast.expr, choices: list[ast.expr]) -> Predicate:
        value_of = self.operand(subject)
        operands = [self.operand(choice) for choice in choices]
        for choice in choices:
            for one, other in (subject, choice), (choice, subject):
                if isinstance(one, ast.Name) and not isinstance(other, ast.Name):
                    self.literals.append((one.id, self.literal(other)))
        self.require_a_variable(subject, *choices)

        def holds(values: Values) -> bool:
            value = value_of(values)
            return value is not None and any(value == operand(values) for operand in operands)

        if any(isinstance(choice, ast.Name) for choice in choices):
            return holds
        texts = frozenset(map(self.literal, choices))  # a long list is not searched for each cell
        return lambda values: value_of(values) in texts

    def both(self, left: ast.expr, right: ast.expr, test: Callable[[str, str], bool]) -> Predicate:
        """False for a cell that lacks either operand."""
        left_of, right_of = self.operand(left), self.operand(right)
        self.require_a_variable(left, right)

        def holds(values: Values) -> bool:
            first, second = left_of(values), right_of(values)
            return first is not None and second is not None and test(first, second)

        return holds

    def require_a_variable(self, *nodes: ast.expr) -> None:
        if not any(isinstance(node, ast.Name) for node in nodes):
            raise ConditionError(
                f"{self.shown(nodes[0])} is compared with no variable; variables take no quotes"
            )

    def operand(self, node: ast.expr) -> Operand:
        if isinstance(node, ast.Name):
            name = self.variable(node.id)
            return lambda values: values.get(name)
        text = self.literal(node)
        return lambda _: text

    def literal(self, node: ast.expr) -> str:
        if isinstance(node, ast.Constant) and isinstance(node.value, str):
            return node.value
        if isinstance(node, ast.Constant) and type(node.value) in (int, float):
            return self.typed(node)
        raise ConditionError(f"{self.shown(node)} is neither a variable nor quoted text")

    def variable(self, name: str) -> str:
        if name not in self.variables:
            name = shorten(name, _SHOWN)
            message = unknown("variable", name, self.variables)
            raise ConditionError(f'{message} (a value takes quotes: "{name}")')
        self.names.add(name)
        return name

    def shown(self, node: ast.expr) -> str:
        return shorten(self.typed(node), _SHOWN)

    def typed(self, node: ast.expr) -> str:
        return self.source[node.col_offset : node.end_col_offset].decode()


def _joined(parts: list[Predicate], *, decisive: bool) -> Predicate:
    """`or`, where a true part decides, or `and`, where a false one does."""

    def holds(values: Values) -> bool:
        undecided = None
        for part in parts:
            try:
                if part(values) == decisive:
                    return decisive
            except Unordered as error:  # a later part may yet decide
                undecided = undecided or error
        if undecided:
            raise undecided
        return not decisive

    return holds


def _negated(test: Predicate) -> Predicate:
    return lambda values: not test(values)
