"""Which changed lines the tests ran."""

from pathlib import Path

import pytest
from docs_examples import blocks
from traced_projects import LIBRARY, fates

from linkmatrix.report.json import load_run

RUN_AND_NOT = {"lib.c": LIBRARY.replace("200", "199").replace("2 * n", "n + n")}
SHARED = """
    {0} -fPIC -c lib.c; {0} -shared lib.o -o "$OUT/libx.so"
    {0} tool.c -L"$OUT" -lx -Wl,-rpath,'$ORIGIN' -o "$OUT/tool"
"""
IS_INSTRUMENTED = 'grep -q gcda "$OUT_LIB/tool"'


@pytest.fixture
def traced(traced):
    traced.build["coverage"] = True
    return traced


@pytest.mark.parametrize("compiler", ["/usr/bin/gcc", "clang", "ccache gcc"])
def test_run_lines_are_told_from_others(traced, compiler):
    traced.build["run"] = SHARED.format(compiler)
    traced.tests["idle"] = {"needs": ["lib"], "run": "true"}
    answer = traced.backport(RUN_AND_NOT)
    assert answer["verdict"] == "safe", answer["reasons"]
    assert [row["run"] for row in answer["reach"]] == [[], ["test:t[a=1]"]]
    assert answer["abi"] == []


def test_a_line_that_the_optimizer_folds_away_is_not_called_run(traced):
    traced.build["run"] = SHARED.format("gcc -O2")
    folded, run = traced.backport(RUN_AND_NOT)["reach"]
    assert not folded["run"]
    assert run["run"] == ["test:t[a=1]"]


def test_in_a_container_and_incrementally(traced, images):
    traced.in_image(images.id("cuda"))
    traced.start_from({"Makefile": "tool: lib.o tool.o\n"})
    traced.build |= {"incremental": ["*.c"], "run": 'make; cp tool "$OUT"'}
    answer = traced.backport(RUN_AND_NOT)
    assert fates(answer, "run") == {"lib.c:7": False, "lib.c:8": True}
    assert answer["builds"][0]["incremental"]


@pytest.mark.parametrize("compiler", ["gcc", "clang"])
@pytest.mark.parametrize("edit", [("return 1;", "return 2;"), ("    rand();\n", "")])
def test_a_changed_function_that_no_test_entered_needs_a_review(traced, compiler, edit):
    traced.start_from(
        {
            "lib.c": "int rand(void);\n"
            + LIBRARY.replace("    return 1", "    rand();\n    return 1")
        }
    )
    traced.build["run"] = SHARED.format(compiler)
    answer = traced.backport(traced.edit("lib.c", *edit))
    assert answer["verdict"] == "review"
    assert answer.names("not_entered") == ["unused"]


def test_nothing_is_claimed_without_the_key(traced):
    del traced.build["coverage"]
    answer = traced.backport(traced.edit("lib.c", "return 1;", "return 2;"))
    assert (answer["verdict"], fates(answer, "run")) == ("safe", {"lib.c:11": None})


def test_a_test_may_link_an_instrumented_archive(traced):
    traced.build["run"] = 'cc -c lib.c; ar cr "$OUT/libx.a" lib.o; cp tool.c lib.h "$OUT"'
    traced.tests["t"]["run"] = 'cc "$OUT_LIB/tool.c" "$OUT_LIB/libx.a"; ./a.out'
    answer = traced.backport(RUN_AND_NOT)
    assert (answer["verdict"], fates(answer, "run")["lib.c:8"]) == ("safe", True)


def test_a_measurement_never_gets_an_instrumented_build(traced):
    traced.tests["speed"] = {
        "needs": ["lib"],
        "run": f"if {IS_INSTRUMENTED}; then exit 1; fi; echo took 5",
        "metrics": {"time": {"pattern": r"took (?P<value>\d+)"}},
    }
    answer = traced.backport(RUN_AND_NOT)
    assert (answer["verdict"], fates(answer, "run")) == (
        "safe",
        {"lib.c:7": False, "lib.c:8": True},
    )
    assert not any(job.instrumented for job in load_run(Path("reports/latest")).jobs)


def test_no_other_command_gets_an_instrumented_build(traced, cli):
    traced.tests["t"]["run"] = IS_INSTRUMENTED
    assert traced.backport(RUN_AND_NOT).names("fixes") == ["t"]
    assert cli("run", "--engine=host", "--source-ref=lib=pr1").status == 1


def test_a_build_that_only_coverage_breaks_is_no_regression(traced):
    traced.build["run"] = 'cc -fPIC -c lib.c; ld -shared -z defs lib.o -o "$OUT/libx.so"'
    traced.tests["t"]["run"] = "true"
    answer = traced.backport(RUN_AND_NOT)
    assert (answer["verdict"], answer["regressions"]) == ("review", [])
    assert "does not build with --coverage" in answer["reasons"][0]


def test_the_guides_matrix(traced):
    (text,) = blocks("guides/reach.md", "yaml")
    traced.write_matrix = lambda: Path("matrix.yaml").write_text(text)
    assert fates(traced.backport(RUN_AND_NOT), "run") == {"lib.c:7": False, "lib.c:8": True}


def test_a_static_library_that_another_compiler_links_is_no_regression(traced):
    traced.build["run"] = 'gcc -c lib.c; ar cr "$OUT/libx.a" lib.o; cp tool.c lib.h "$OUT"'
    traced.tests["t"]["run"] = 'clang "$OUT_LIB/tool.c" "$OUT_LIB/libx.a"; ./a.out'
    assert traced.backport(RUN_AND_NOT)["regressions"] == []


def test_files_of_one_name_and_shape_are_told_apart(traced):
    component = "int NAME(void) {\n    return 0;\n}\n"
    main = "int tcp(void);\nint main(void) { return tcp(); }\n"
    traced.start_from({"tcp/c.c": component, "shm/c.c": component + "\n", "m.c": main})
    traced.build["run"] = """
        for each in shm tcp; do (cd $each; clang -DNAME=$each -c c.c); done
        clang m.c */c.o -o "$OUT/tool"
    """
    assert traced.backport(traced.edit("shm/c.c", "0", "1")).names("not_entered") == ["shm"]


HEADER = """\
static inline int called(int n) {
    return n + 1;
}
constexpr int folded(int n) {
    return n + 2;
}
template <class T> struct Box {
    int used() { return 3; }
    int spare() { return T::four; }
};
"""


@pytest.mark.parametrize("compiler", ["g++ -O2", "clang++"])
def test_a_template_that_nothing_instantiates_was_not_entered(traced, compiler):
    main = """#include "box.h"
        static_assert(folded(1), "");
        int main(int n, char **) { return !called(n) || !Box<int>().used(); }
    """
    traced.start_from({"box.h": HEADER, "m.cpp": main})
    traced.build["run"] = f'{compiler} m.cpp -o "$OUT/tool"'
    answer = traced.backport({"box.h": HEADER.replace("return ", "return 1 + ")})
    assert (answer["verdict"], answer.names("not_entered")) == ("review", ["spare"])


@pytest.mark.parametrize(("needs", "names"), [(["lib"], ["ofi"]), (["lib", "extra"], [])])
def test_what_only_an_untested_build_compiles_was_not_entered(traced, needs, names):
    traced.builds["extra"] = {"source": traced.build["source"], "run": 'cc -c ofi.c -o "$OUT/o"'}
    traced.tests["t"]["needs"] = needs
    assert traced.backport(traced.edit("ofi.c", "0", "1")).names("not_entered") == names


def test_the_action_of_a_scanner_that_no_test_calls_was_not_entered(traced):
    scanner = "%option noyywrap\n%%\nx { return 1; }\n%%\nint main(void) { return 0; }\n"
    traced.start_from({"scan.l": scanner})
    traced.build["run"] = 'flex scan.l; cc lex.yy.c -o "$OUT/tool"'
    assert traced.backport(traced.edit("scan.l", "1", "2")).names("not_entered") == ["scan.l"]


def test_a_line_that_was_not_compiled_did_not_run(traced):
    traced.start_from({"lib.h": "int twice(int);\n#define TRACE(x)\n"})
    answer = traced.backport(traced.edit("lib.c", "return 2 * n;", "TRACE(n); return 2 * n;"))
    assert (fates(answer), fates(answer, "run")) == ({"lib.c:8": False}, {"lib.c:8": None})
