"""What the fate of a diff does to the verdict."""

import pytest

from linkmatrix.compare.pairs import ComparedCell
from linkmatrix.compare.runs import Comparison
from linkmatrix.reach.model import FileDiff, Function, Lines, Reach, Unwatched
from linkmatrix.workflows.backport.verdict import Evidence, document, judge

CLEAN = Comparison(validated=(ComparedCell("mode=dso", {"mode": "dso"}, ("lib",)),))
COMPILED = Lines("lib.c", 3, 5, ("lib",))
UNCOMPILED = Lines("ofi.c", 7, 8, ())
MAKEFILE = FileDiff("Makefile", "Makefile", "other", ())
BLIND = (Unwatched("lib", "its compiler is linked statically"),)
TWO_LINES = "2 changed lines that no build compiled"
UNTOLD = (
    "it cannot be told whether a build compiled 2 changed lines "
    "(lib: its compiler is linked statically)"
)


@pytest.mark.parametrize(
    ("reach", "verdict", "reasons"),
    [
        (None, "safe", []),
        (Reach(diff=(MAKEFILE,)), "safe", []),
        (Reach(lines=(COMPILED,)), "safe", []),
        (Reach(lines=(Lines("lib.c", 3, 5, ("lib",), run=()),)), "safe", []),
        (Reach(lines=(COMPILED,), unwatched=BLIND), "safe", []),
        (Reach(diff=(MAKEFILE,), unwatched=BLIND), "safe", []),
        (Reach(lines=(COMPILED, UNCOMPILED)), "review", [TWO_LINES]),
        (Reach(lines=(COMPILED, Lines("ofi.c", 7, 8, (), removed=True))), "review", [TWO_LINES]),
        (Reach(lines=(COMPILED, UNCOMPILED), unwatched=BLIND), "review", [UNTOLD]),
        (Reach(lines=(UNCOMPILED,)), "not-validated", [TWO_LINES]),
        (Reach(lines=(UNCOMPILED,), unwatched=BLIND), "not-validated", [UNTOLD]),
        (
            Reach(lines=(COMPILED,), not_entered=(Function("lib.c", 2, "twice"),)),
            "review",
            ["1 changed function that no test entered"],
        ),
    ],
)
def test_the_verdict_follows_what_was_compiled_and_entered(reach, verdict, reasons):
    assert judge(Evidence(CLEAN, reach=reach)) == (verdict, reasons)


def test_the_json_has_the_fate_of_each_line_and_empty_lists_where_none_is_known():
    keys = ("reach", "other_files", "not_entered", "unwatched")
    assert [document(Evidence(None))[key] for key in keys] == [[], [], [], []]
    reach = Reach((MAKEFILE,), (UNCOMPILED,), BLIND, (Function("lib.c", 2, "twice"),))
    assert [document(Evidence(CLEAN, reach=reach))[key] for key in keys] == [
        [{"file": "ofi.c", "first": 7, "last": 8, "compiled": [], "run": None, "removed": False}],
        ["Makefile"],
        [{"file": "lib.c", "line": 2, "name": "twice"}],
        [{"job": "lib", "reason": "its compiler is linked statically"}],
    ]
