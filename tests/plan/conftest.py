from textwrap import dedent

import pytest

from linkmatrix.plan.planner import make_plan
from linkmatrix.spec.matrix import load


@pytest.fixture
def plan_of(tmp_path):
    """Plans a matrix, given all but its `version`. The text's first line is line 2."""

    def plan(text, **options):
        path = tmp_path / "matrix.yaml"
        path.write_text("version: 1\n" + dedent(text).lstrip("\n"), encoding="utf-8")
        return make_plan(load(path), **options)

    return plan
