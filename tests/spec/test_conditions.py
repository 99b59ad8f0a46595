import pytest

from linkmatrix.spec.conditions import ConditionError, parse, quote

NAMES = ("layer", "cuda", "arch", "absent", "gone")
CELL = {"layer": "tcp", "cuda": "12.10", "arch": "sm_100"}


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("cuda == 12.10", True),
        ("cuda == 12.1", False),
        ('layer != "é" and cuda in (12.9, 12.10)', True),
        ('cuda > "12.9"', True),
        ('cuda <= "12.10.0" and cuda >= "12.010"', True),
        ('cuda < "12.10.1"', True),
        ('arch > "sm_90a"', True),
        ('layer in ["tc", "tcp2"]', False),
        ('layer not in ["mpi"]', True),
        ("absent == gone", False),
        ('absent == ""', False),
        ('absent not in ["x"]', True),
        ('absent < "1" or absent >= "1" or "" in absent', False),
        ('defined("layer") and not defined(absent)', True),
        ('layer == "tcp" or layer == "x" and cuda == "0"', True),
        ('layer == "tcp"\n  and cuda == "0"\n', False),
        ("True", True),
    ],
)
def test_a_condition_is_decided_on_text(text, expected):
    assert parse(text, NAMES).holds(CELL) is expected


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ('layer == "tcp" or lyaer == "x"', "did you mean 'layer'"),
        ("defined(cdua)", "did you mean 'cuda'"),
        ("layer == tcp", 'a value takes quotes: "tcp"'),
        ('"layer" == "tcp"', "variables take no quotes"),
        ('layer == "mpi" or "tcp"', "not a comparison"),
        ("layer", "not a comparison"),
        ('layer in ("tcp")', "in takes a list"),
        ('layer is "tcp"', "not with is"),
        ("layer == True", "neither a variable nor quoted text"),
        ('layer = "tcp"', "cannot read"),
        ("cuda == 010", "cannot read"),
        ('${layer} == "tcp"', "without"),
        ('open("x").read() == layer', "neither"),
        ("layer == \u201ctcp\u201d", "201C"),
        ('layer\xa0== "tcp"', "00A0"),
        ("", "cannot read"),
        ('(layer == "é") # for now\nor layer == "ucp"', "cannot hold a # comment"),
        pytest.param("not " * 60 + "defined(layer)", "deeper than the limit", id="deep"),
        pytest.param("(" * 4000, "cannot read", id="brackets"),
        pytest.param(" " * 10_001, "longer than the limit", id="long"),
    ],
)
def test_what_could_be_misread_is_refused(text, message):
    with pytest.raises(ConditionError, match=message):
        parse(text, NAMES)


@pytest.mark.parametrize("value", ['"', "a\\", "a\n b", "\r\t\x7f", "é\u2028😀", "${x}", "# y", ""])
def test_any_value_can_be_quoted(value):
    condition = parse(f"layer == {quote(value)}", NAMES)
    assert condition.holds({"layer": value})
    assert not condition.holds({"layer": value + " "})
