"""An incremental build counts only if it did all the work that its edits call for."""

from pathlib import Path

import pytest

MAKEFILE = """\
tool: tool.o libx.a
libx.a: lib.o
\tar cr $@ $^
lib.o tool.o: lib.h
"""
RENAMED = {"lib.h": "#define twice(n) thrice(n)\nint twice(int);\n"}


@pytest.fixture
def traced(traced):
    traced.build |= {"incremental": ["*"], "run": 'make; cp tool "$OUT"'}
    return traced


def log():
    (path,) = Path("reports/latest/logs").glob("build-*")
    return path.read_text()


@pytest.mark.parametrize(
    ("old", "new", "stale"),
    [
        ("", "", None),
        ("lib.o tool.o: lib.h", "", "tool.o"),
        ("lib.o tool.o: lib.h", "tool.o: lib.h", "lib.o"),
        ("libx.a: lib.o\n\tar cr $@ $^", "libx.a: | lib.o\n\tar cr $@ lib.o", "libx.a"),
        (
            "tool: tool.o libx.a",
            "all: tool tool.o libx.a\ntool: | tool.o libx.a\n\tcc $| -o $@",
            "tool",
        ),
    ],
)
def test_what_make_leaves_stale_is_built_clean(traced, old, new, stale):
    traced.start_from({"Makefile": MAKEFILE.replace(old, new)})
    answer = traced.backport(RENAMED)
    assert answer["verdict"] == "safe"
    assert answer["builds"][0]["incremental"] == (stale is None)
    assert (f"{stale} was not made again after lib.h changed" in log()) == (stale is not None)


def test_a_fault_in_an_untracked_header_is_found(traced):
    traced.start_from({"Makefile": MAKEFILE.replace("lib.o tool.o: lib.h", "")})
    assert traced.backport({"lib.h": "#error broken\n"})["verdict"] == "unsafe"


def test_a_file_that_no_compiler_read_gets_a_clean_build(traced):
    traced.start_from({"Makefile": MAKEFILE})
    answer = traced.backport({"Makefile": MAKEFILE + "CFLAGS = --no-such-flag\n"})
    assert answer["verdict"] == "unsafe"
    assert "no compiler read Makefile" in log()


def test_source_that_no_build_compiles_needs_no_clean_build(traced):
    traced.start_from({"Makefile": MAKEFILE})
    assert traced.backport(traced.edit("ofi.c", "0", "1"))["builds"][0]["incremental"]


@pytest.mark.parametrize("fault", ["not C", "absent()"])
def test_an_error_of_the_compiler_or_linker_needs_no_clean_build(traced, fault):
    traced.start_from({"Makefile": MAKEFILE})
    answer = traced.backport(traced.edit("lib.c", "2 * n", fault))
    assert [change["incremental"] for change in answer["regressions"]] == [True]
