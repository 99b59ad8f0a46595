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


def test_a_flag_that_the_compiler_refuses_needs_no_clean_build(traced):
    traced.start_from({"Makefile": MAKEFILE})
    answer = traced.backport({"Makefile": MAKEFILE + "CFLAGS = --no-such-flag\n"})
    assert [change["incremental"] for change in answer["regressions"]] == [True]


@pytest.mark.parametrize("fault", ["not C", "absent()"])
def test_an_error_of_the_compiler_or_linker_needs_no_clean_build(traced, fault):
    traced.start_from({"Makefile": MAKEFILE})
    answer = traced.backport(traced.edit("lib.c", "2 * n", fault))
    assert [change["incremental"] for change in answer["regressions"]] == [True]


FIVE = {"n.h": "#define N 5\n"}
MAIN = '#include "{}"\nint main(void) {{ return N != 4; }}\n'
GENERATOR = '#include <stdio.h>\n#include "n.h"\nint main(void) { printf("#define N %d\\n", N); }\n'
LINKED = {
    "f.c": '#include "n.h"\nint N_ = N;\n',
    "m.c": "extern int N_; int main() { return N_ != 4; }",
}
ARCHIVE = "all: libf.a tool\ntool:\n\tcc m.c {} -o $@\nlibf.a: f.c n.h\n\tcc -c f.c; ar cr $@ f.o\n"


@pytest.mark.parametrize(
    "files",
    [
        {
            "m.c": MAIN.format("copy/n.h"),
            "Makefile": "tool: m.c n.h | copy\n\tcc m.c -o $@\ncopy:\n\tmkdir $@; cp n.h $@\n",
        },
        {
            "gen.c": GENERATOR,
            "m.c": MAIN.format("made.h"),
            "Makefile": "tool: m.c gen made.h\n\tcc m.c -o $@\nmade.h: | gen\n\t./gen > $@\n"
            "gen: gen.c n.h\n\tcc gen.c -o $@\n",
        },
        {
            "k.F90": '#include "n.h"\nmodule k\ninteger, parameter :: v = N\nend\n',
            "m.f90": "use k\nif (v /= 4) stop 1\nend\n",
            "Makefile": "tool: k.o m.o\n\tgfortran $^ -o $@\nm.o: | k.o\n\tgfortran -c m.f90\n"
            "k.o: n.h\n\tgfortran -c k.F90\n",
        },
        LINKED | {"Makefile": ARCHIVE.format("-Wl,--whole-archive,libf.a,--no-whole-archive")},
        LINKED | {"Makefile": ARCHIVE.format("-L . -l:libf.a")},
    ],
    ids=["copy", "generator", "module", "for the linker", "by its file name"],
)
def test_an_old_value_that_lives_on_by_a_detour_is_not_trusted(traced, files):
    traced.start_from({"n.h": "#define N 4\n", **files})
    assert traced.backport(FIVE).names("regressions") == ["t"]
