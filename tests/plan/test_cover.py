import json
import random
from itertools import combinations

import pytest

from linkmatrix.errors import InputError

CUBE = "axes: {a: [1, 2, 3], b: [1, 2, 3], c: [1, 2, 3], d: [1, 2, 3]}\n"


def held(cells, strength):
    return {
        frozenset(together)
        for cell in cells
        for size in range(1, strength + 1)
        for together in combinations(cell.values.items(), size)
    }


def random_matrix(chance):
    axes = {name: list("123"[: chance.randint(1, 3)]) for name in "abcde"[: chance.randint(2, 5)]}
    exclude = [
        {name: chance.choice(axes[name]) for name in chance.sample(sorted(axes), 2)}
        for _ in range(chance.randint(0, 3))
    ]
    axes["only"] = {"values": ["x", "y"], "when": 'a == "1"'}
    include = [{"b": "1", "extra": "e"}, {"a": "new"}]
    parts = {"axes": axes, "exclude": exclude, "include": include}
    return "".join(f"{key}: {json.dumps(value)}\n" for key, value in parts.items())


@pytest.mark.parametrize("seed", range(25))
def test_every_combination_stays_and_no_cell_is_spare(plan_of, seed):
    text, strength = random_matrix(random.Random(seed)), 1 + seed % 3
    whole, few = plan_of(text), plan_of(text, cover=strength)
    assert few.cells == tuple(cell for cell in whole.cells if cell in few.cells)
    assert held(few.cells, strength) == held(whole.cells, strength)
    left_out = few.excluded[len(whole.excluded) :]
    assert [e.values for e in left_out] == [c.values for c in whole.cells if c not in few.cells]
    assert all(each.reason.startswith(f"cover {strength}:") for each in left_out)
    for cell in few.cells:
        if len(cell.values) >= len(max(few.cells, key=lambda each: len(each.values)).values):
            rest = [other for other in few.cells if other != cell]
            assert held(rest, strength) != held(whole.cells, strength)


@pytest.mark.parametrize(("strength", "cells"), [(1, 3), (2, 9), (4, 81), (99, 81)])
def test_four_axes_of_three_get_the_fewest_cells_possible(plan_of, strength, cells):
    assert len(plan_of(CUBE, cover=strength).cells) == cells


def test_the_argument_overrides_the_profile_and_comes_after_where(plan_of):
    text = CUBE + "profiles: {default: {cover: 1}}"
    assert [len(plan_of(text, cover=cover).cells) for cover in (None, 2)] == [3, 9]
    narrowed = plan_of(text, where='a == "2" and b != "1"')
    assert held(narrowed.cells, 1) == held(plan_of(CUBE, where='a == "2" and b != "1"').cells, 1)


def test_each_matrix_is_covered_by_its_own_cells(plan_of):
    grid = "{axes: {a: [1, 2], b: [1, 2], c: [1, 2]}}"
    plan = plan_of(f"matrices: {{one: {grid}, two: {grid}}}", cover=2)
    assert [cell.values["matrix"] for cell in plan.cells] == ["one"] * 4 + ["two"] * 4


def test_a_job_that_only_one_cell_has_is_not_lost(plan_of):
    rare = 'tests: {rare: {when: a == "3" and b == "1" and c == "1" and d == "2", run: x}}'
    assert [job.name for job in plan_of(CUBE + rare, cover=1).jobs] == ["rare"]


def test_ten_thousand_cells_come_down_to_about_a_hundred(plan_of):
    plan = plan_of(f"axes: {json.dumps(dict.fromkeys('abcd', tuple(range(10))))}", cover=2)
    assert len(held(plan.cells, 2)) == 4 * 10 + 6 * 100
    assert len(plan.cells) <= 130


def test_a_strength_of_zero_or_past_the_limit_is_refused(plan_of):
    with pytest.raises(InputError, match="1 or more"):
        plan_of(CUBE, cover=0)
    with pytest.raises(InputError, match="limit of 10,000,000"):
        plan_of(f"axes: {json.dumps(dict.fromkeys('abcdefghijklmn', (0, 1)))}", cover=7)
