"""A static library keeps what the installed headers declare, and may lose the rest."""

import pytest

FILES = {
    "x.h": """\
#define GETTER(name) int name(void)
int x_open(int flags), x_close(void);
extern int x_debug;
GETTER(x_level);
""",
    "x.c": """\
int x_open(int flags) { return 0; }
int x_close(void) { return 0; }
int x_debug = 1;
int x_level(void) { return 0; }
int helper(void) { return 0; }
""",
}
BUILD = "cc -c x.c {}; ar rcs out/libx.a x.o; cp x.h out"
CLOSE = ("int x_close(void) {", "static int x_close(void) {")
HELPER = ("int helper", "int renamed")


@pytest.mark.parametrize("flag", ["", "-fvisibility=hidden", "-flto"])
def test_losing_a_declared_function_is_unsafe(builds, flag):
    base, head = (builds.make(BUILD.format(flag), FILES, *edits) for edits in ([], [CLOSE]))
    compared = builds.compare(base, head)
    assert (compared.verdict, "x_close is no longer defined" in compared.page) == ("unsafe", True)
    assert builds.compare(base, head, "x_cl*").verdict == "safe"
    assert builds.compare(base, head, "*", "!x_*").verdict == "unsafe"


@pytest.mark.parametrize(
    ("edit", "verdict"),
    [
        (("int x_debug = 1;", ""), "unsafe"),
        (("int x_level", "static int x_level"), "review"),
        (HELPER, "safe"),
    ],
)
def test_the_headers_decide_what_a_loss_means(builds, edit, verdict):
    script = BUILD.format("")
    compared = builds.compare(builds.make(script, FILES), builds.make(script, FILES, edit))
    assert compared.verdict == verdict


@pytest.mark.parametrize(
    "script",
    [
        "cc -c x.c; ar rcs out/libx.a x.o",
        "cp x.h out; cc -c x.c -o out/x.o; ar rcsT out/libx.a out/x.o",
    ],
    ids=["no headers", "thin"],
)
def test_where_it_cannot_tell_any_loss_needs_a_review(builds, script):
    compared = builds.compare(builds.make(script, FILES), builds.make(script, FILES, HELPER))
    assert compared.verdict == "review"


def test_a_new_soname_frees_the_static_twin(builds):
    script = BUILD.format("-fPIC") + "; cc -shared x.o -Wl,-soname,libx.so.{0} -o out/libx.so.{0}"
    base, head = builds.make(script.format(1), FILES), builds.make(script.format(2), FILES, CLOSE)
    assert builds.compare(base, head).verdict == "review"


def test_a_method_counts_and_an_inline_one_does_not(builds):
    files = {
        "x.hpp": "struct Pen { int draw(); int width() { return 1; } };",
        "x.cc": '#include "x.hpp"\nint Pen::draw() { return width(); }',
    }
    script = "c++ -c x.cc; ar rcs out/libx.a x.o; cp x.hpp out"
    base = builds.make(script, files)
    assert builds.compare(base, builds.make(script, files, ("width();", "2;"))).verdict == "safe"
    assert builds.compare(base, builds.make(script, files, ("draw", "paint"))).verdict == "unsafe"


def test_a_modules_procedure_counts(builds):
    files = {"m.f90": "module m\ncontains\nsubroutine run\nend subroutine\nend module\n"}
    script = "gfortran -c -Jout m.f90; ar rcs out/libm.a"
    compared = builds.compare(builds.make(f"{script} m.o", files), builds.make(script, files))
    assert compared.verdict == "unsafe"
