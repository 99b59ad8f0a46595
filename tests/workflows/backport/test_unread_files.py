"""A change to what a build never read causes no build, and any other change does."""

import pytest

NOTES = {"docs/notes.txt": "old\n", "data/one.txt": "1\n"}


@pytest.fixture
def builds(traced, tmp_path):
    """Gives how often the script has run."""
    traced.start_from(NOTES)
    count = tmp_path / "count"
    traced.build["run"] = f'echo >> {count}; cc lib.c tool.c -o "$OUT/tool"'
    return lambda: len(count.read_text())


@pytest.mark.parametrize(
    "change",
    [
        {"docs/notes.txt": "new\n"},
        {"docs/more.txt": "new\n"},
        {"docs/deep/er.txt": "new\n"},
        {"docs/notes.txt": None, "docs/renamed.txt": "old\n"},
    ],
    ids=["edited", "added", "added in a new folder", "renamed"],
)
def test_an_unread_file_causes_no_build(traced, builds, change):
    answer = traced.backport(change)
    assert (answer["verdict"], answer["builds"][0]["state"], builds()) == ("safe", "reused", 1)


def test_source_that_nothing_compiles_causes_no_build_and_is_not_validated(traced, builds):
    answer = traced.backport(traced.edit("ofi.c", "0", "1"))
    assert (answer["verdict"], builds()) == ("not-validated", 1)


@pytest.mark.parametrize(
    ("step", "change"),
    [
        ("test $(cat data/one.txt) = 1", {"data/one.txt": "2\n"}),
        ("mv data moved; read n < moved/one.txt; test $n = 1", {"data/one.txt": "2\n"}),
        ('mv data "$OUT"; test $(stat -c %s "$OUT/data/one.txt") = 2', {"data/one.txt": "22\n"}),
        ("n=one; test -e data/$n.txt", {"data/one.txt": None, "data/keep": ""}),
        ("ln data/one.txt other; grep -q 1 other", {"data/one.txt": "2\n"}),
        ("ln -s data alias; grep -q 1 alias/one.txt", {"data/one.txt": "2\n"}),
        ("set -- data/*; test $# = 1", {"data/two.txt": "2\n"}),
        ("test ! -e data/two.txt", {"data/two.txt": "2\n"}),
        ("test -e data/one.txt", {"data/one.txt": None, "data/keep": ""}),
        ("test -s data/one.txt", {"data/one.txt": ""}),
    ],
    ids=[
        "cat",
        "moved",
        "moved out",
        "by a composed name",
        "hard link",
        "link",
        "listed",
        "asked for",
        "removed",
        "emptied",
    ],
)
def test_any_use_of_a_file_is_seen(traced, builds, step, change):
    traced.build["run"] += f"; {step}"
    assert traced.backport(change).names("regressions") == ["lib"]


def test_a_test_sees_an_unread_change_in_the_kept_tree(traced, builds):
    traced.build["keep_tree"] = True
    traced.tests["t"]["run"] = "grep old docs/notes.txt"
    answer = traced.backport({"docs/notes.txt": "new\n"})
    assert (answer.names("regressions"), builds()) == (["t"], 1)


def test_a_file_that_an_earlier_change_began_to_use_is_seen(traced, builds):
    traced.build |= {"incremental": ["*"], "run": 'make; cp tool "$OUT"'}
    traced.start_from({"Makefile": "tool: tool.o lib.o\n", "extra.h": "\n"})
    uses = traced.edit("lib.c", "int unused", '#include "extra.h"\nint unused')
    assert traced.backport(uses)["verdict"] == "safe"
    traced.start_from(uses)
    assert traced.backport({"extra.h": "#error broken\n"})["verdict"] == "unsafe"
