"""Random conditions, each written down together with what the manual says that it means."""

import random
from itertools import product

import pytest

from linkmatrix.spec.conditions import ConditionError, Unordered, parse, quote

NAMES = ("a", "b", "c")
NUMBERS = ("9", "12.9", "12.10", "13", "13.0", "80_90", "1e3")
TEXTS = (
    *NUMBERS,
    "14.0.1",
    "",
    "sm_90",
    "sm_90a",
    "sm_100",
    "é",
    '"',
    "\\",
    "# a",
    "a or b",
    "x\ny",
    "\x9b",
)
ORDERS = {"<": (-1,), "<=": (-1, 0), ">": (1,), ">=": (0, 1)}


# Each list ascends, and the texts of one item rank together. All others have no order.
SCALES = (
    [["9"], ["12.9"], ["12.10"], ["13", "13.0"], ["14.0.1"], ["80_90"]],
    [["sm_90"], ["sm_90a"], ["sm_100"]],
)


def rank(left, right):
    for scale in SCALES:
        places = {text: place for place, texts in enumerate(scale) for text in texts}
        if left in places and right in places:
            return (places[left] > places[right]) - (places[left] < places[right])
    return 0 if left == right else None


def compare(left, sign, right):
    """None stands for a result that cannot be had."""
    if left is None or right is None:
        return sign in ("!=", "not in")
    if sign in ORDERS:
        return None if rank(left, right) is None else rank(left, right) in ORDERS[sign]
    return (left == right if "=" in sign else left in right) != (sign in ("!=", "not in"))


def joined(decisive, results):
    results = set(results)
    if decisive in results:
        return decisive
    return None if None in results else not decisive


def outcome(condition, cell):
    try:
        return condition.holds(cell)
    except Unordered:
        return None


class Writer(random.Random):
    """Each method gives a piece of a condition, and its value in a cell."""

    def variable(self):
        name = self.choice(NAMES)
        return name, lambda cell: cell.get(name)

    def operand(self):
        if self.random() < 0.2:
            return self.variable()
        text = self.choice(TEXTS)
        spellings = [quote(text), repr(text), *([text] if text in NUMBERS else [])]
        return self.choice(spellings), lambda _: text

    def comparison(self):
        (name, value), (text, other), (last, third) = (
            self.variable(),
            self.operand(),
            self.operand(),
        )
        sign, then = self.choices(["==", "!=", *ORDERS], k=2)
        within = self.choice(["in", "not in"])
        return self.choice(
            [
                (f"defined({name})", lambda c: name in c),
                (f"{name}{sign}{text}", lambda c: compare(value(c), sign, other(c))),
                (f"{text} {sign}\n  {name}", lambda c: compare(other(c), sign, value(c))),
                (f"{text} {within} {name}", lambda c: compare(other(c), within, value(c))),
                (
                    f"{name} {within} [{text}, {last}]",
                    lambda c: compare(value(c), within, [other(c), third(c)]),
                ),
                (
                    f"{text} {sign} {name} {then} {last}",
                    lambda c: joined(
                        False,
                        [compare(other(c), sign, value(c)), compare(value(c), then, third(c))],
                    ),
                ),
            ]
        )

    def factor(self, depth):
        if depth == 0 or self.random() < 0.6:
            return self.comparison()
        if self.random() < 0.5:
            text, holds = self.factor(depth - 1)
            return f"not {text}", lambda cell: {True: False, False: True}.get(holds(cell))
        text, holds = self.condition(depth - 1)
        return f"({text})", holds

    def condition(self, depth):
        """With no parentheses around its `and`s, so that precedence is tested."""
        terms = [
            [self.factor(depth) for _ in range(self.randint(1, 2))]
            for _ in range(self.randint(1, 2))
        ]
        text = " or ".join(" and ".join(text for text, _ in term) for term in terms)
        return text, lambda cell: joined(
            True, [joined(False, [holds(cell) for _, holds in term]) for term in terms]
        )

    def cell(self):
        return {name: self.choice(TEXTS) for name in NAMES if self.random() < 0.8}


def test_a_random_condition_means_what_the_manual_says():
    writer, results = Writer(1), []
    for _ in range(1500):
        text, expected = writer.condition(3)
        condition = parse(text, NAMES)
        for cell in (writer.cell() for _ in range(6)):
            results.append(outcome(condition, cell))
            assert results[-1] is expected(cell), (text, cell)
    assert all(results.count(each) > len(results) / 10 for each in (True, False, None))


def test_a_damaged_condition_is_refused_or_decided():
    writer, refused = Writer(2), 0
    pieces = [*"()[]{},.-+*:=<!#\\'\"\0\t\x0c\n\r0ébj\udc80\uff41", "", " if ", " is ", "None", "f"]
    pieces += ["lambda:", " for a in ", ":=", "await ", "...", "9" * 5000]
    for _ in range(4000):
        text = writer.condition(1)[0]
        start = writer.randrange(len(text))
        text = text[:start] + writer.choice(pieces) + text[start + writer.randrange(3) :]
        try:
            assert outcome(parse(text, NAMES), writer.cell()) in (True, False, None)
        except ConditionError as error:
            assert len(str(error)) < 600, text
            refused += 1
    assert 2000 < refused < 3900


@pytest.mark.parametrize(
    "unit", ["(", "[", "not ", "-", "a.", "a + ", "not (", "a and (", "lambda: ", "a if a else "]
)
def test_endless_nesting_is_refused_in_a_few_words(unit):
    for count, closed in product((300, 9000 // (len(unit) + 1)), (True, False)):
        ending = {"(": ")", "[": "]"}.get(unit[-1], "") * count * closed
        with pytest.raises(ConditionError) as refusal:
            parse(f"{unit * count}a{ending}", NAMES)
        assert len(str(refusal.value)) < 600
