"""What two reports alone can tell: the kinds and sizes of exports, and the installed files."""

import json
from dataclasses import replace

import pytest

from linkmatrix.report.json import load_run, report_json

SOURCE = {
    "x.c": """\
int table[4];
__thread int depth;
int twice(int n) { return 2 * n; }
"""
}
IFUNC = """static int plain(int n) { return n + n; }
static void *choose(void) { return plain; }
int twice(int) __attribute__((ifunc("choose")));"""
TWICE = "int twice(int n) { return 2 * n; }"
BUILD = "cc -shared -fPIC x.c -Wl,-soname,libx.so.1 -o out/libx.so.1"


@pytest.fixture(scope="module")
def base(builds):
    return builds.make(BUILD, SOURCE)


@pytest.mark.parametrize(
    ("edit", "name", "shown"),
    [
        (("table[4]", "table[400]"), "table", "had 16 bytes and has 1,600"),
        (("table[4]", "table[2]"), "table", "had 16 bytes and has 8"),
        (("__thread ", ""), "depth", "was a thread-local object and is an object"),
        ((TWICE, "int twice;"), "twice", "was a function and is an object"),
    ],
)
def test_an_export_of_another_kind_or_size_is_a_regression(builds, base, edit, name, shown):
    head = builds.make(BUILD, SOURCE, edit)
    compared = builds.compare(base, head)
    assert compared.verdict == "unsafe"
    assert f"`{name}` {shown}" in compared.page
    assert builds.compare(base, head, name).verdict == "safe"
    assert builds.compare(base, head, "*", f"!{name}").verdict == "unsafe"


@pytest.mark.parametrize("edit", [("2 * n", "n > 9 ? 9 * n : n / 3"), (TWICE, IFUNC)])
def test_a_functions_code_is_no_part_of_the_abi(builds, base, edit):
    assert builds.compare(base, builds.make(BUILD, SOURCE, edit)).verdict == "safe"


def test_a_new_soname_allows_a_new_size(builds, base):
    head = builds.make(BUILD.replace("so.1", "so.2"), SOURCE, ("[4]", "[5]"))
    assert builds.compare(base, head).verdict == "review"


@pytest.mark.parametrize(
    ("old", "new", "gone"),
    [
        ("a.h b.h", "a.h c.h", ["b.h"]),
        ("sha1.h", "sha3.h", ["sha1.h"]),
        ("liby.so.1.2.3 y-1.2.3.jar", "liby.so.1.2.4 y-1.3rc1.jar", []),
        ("y-1.9/a y-1.9/b", "y-1.10/a", ["y-1.9/b"]),
        ("liby.so.1 liby.so.1.2.3", "liby.so.1.2.4", ["liby.so.1"]),
        ("y-1.0 y-2.0", "y-2.0", ["y-1.0"]),
    ],
)
def test_a_file_is_gone_unless_only_its_version_changed(builds, old, new, gone):
    script = "cd out; for f in {}; do mkdir -p $(dirname $f); echo text > $f; done"
    compared = builds.compare(builds.make(script.format(old)), builds.make(script.format(new)))
    assert [file for each in compared.found.outputs for file in each.gone_files] == gone
    assert compared.verdict == ("review" if gone else "safe")


def test_a_link_that_is_gone_or_leads_nowhere_needs_a_review(builds):
    base = builds.make(f"{BUILD}; ln -s libx.so.1 out/libx.so", SOURCE)
    for script in (BUILD, f"{BUILD}; ln -s libx.so.0 out/libx.so"):
        head = builds.make(script, SOURCE)
        assert "no longer installs `libx.so`" in builds.compare(base, head).page
    assert builds.compare(base, head, "*").verdict == "review"
    assert builds.compare(base, head, "*.so").verdict == "safe"


def test_no_other_version_stands_in_for_a_soname(builds, base):
    assert builds.compare(base, builds.make(f"{BUILD}.0", SOURCE)).verdict == "review"


@pytest.mark.parametrize(
    "compiler",
    ["gcc --coverage", "clang --coverage", "clang -fprofile-instr-generate -fcoverage-mapping"],
)
def test_what_coverage_adds_raises_nothing(builds, base, compiler):
    script = BUILD.replace("cc", compiler, 1) + "; touch out/x.gcno"
    measured = builds.make(script, SOURCE, instrumented=True)
    for sides in ((base, measured), (measured, base)):
        compared = builds.compare(*sides)
        assert (compared.verdict, compared.found.abi, compared.found.outputs) == ("safe", (), ())
    assert builds.compare(base, replace(measured, instrumented=False)).verdict == "review"


def test_coverage_does_not_hide_a_need_of_the_librarys_own(builds, base):
    edit = (TWICE, "int gettid(void); int twice(int n) { return gettid(); }")
    head = builds.make(f"{BUILD} --coverage", SOURCE, edit, instrumented=True)
    assert builds.compare(base, head).found.abi[0].higher_versions == ("GLIBC_2.30",)


def test_an_earlier_versions_report_raises_no_alarm_and_claims_nothing(builds, base, tmp_path):
    document = json.loads(report_json(builds.run(base)))
    (job,) = document["jobs"]
    del job["files"], job["diffs"]
    for key in ("variables", "digest", "debug_info", "profile_versions", "weak_cxx"):
        del job["libraries"][0][key]
    (tmp_path / "report.json").write_text(json.dumps(document))
    old, new = load_run(tmp_path).jobs[0], builds.make(f"{BUILD} -g", SOURCE)
    for sides in ((old, new), (new, old)):
        compared = builds.compare(*sides)
        assert compared.verdict == "safe"
        assert "installed files were not compared" in compared.page
