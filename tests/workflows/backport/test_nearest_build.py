"""Base, too, starts from the nearest stored build, if that can be trusted."""

import pytest

MAKEFILE = "CFLAGS = -Wall -MMD\ntool: tool.o lib.o ofi.o\n-include *.d\n"


@pytest.fixture
def traced(traced):
    traced.build |= {"incremental": ["*.c", "*.h"], "run": 'make; cp tool "$OUT"'}
    traced.start_from({"Makefile": MAKEFILE})
    return traced


def test_yesterdays_head_is_todays_base(traced):
    traced.backport(traced.edit("lib.c", "2 * n", "n + n"))
    traced.project.git("merge", "--no-ff", "--no-edit", "pr1")
    answer = traced.backport(traced.edit("ofi.c", "0", "1"))
    assert (answer["verdict"], traced.built(answer, "base").job.cached) == ("safe", True)
    assert traced.built(answer, "head").compiled == ["ofi.c"]


def test_a_base_that_moved_compiles_what_differs_from_a_merged_head(traced):
    traced.backport(traced.edit("lib.c", "2 * n", "n + n"))
    traced.project.git("merge", "--no-ff", "--no-edit", "pr1")
    traced.start_from(traced.edit("ofi.c", "0", "1"))
    answer = traced.backport(traced.edit("lib.c", "n + n", "n * n * n"))
    assert traced.built(answer, "base").compiled == ["ofi.c"]
    assert answer.names("regressions") == ["t"]


def test_the_tree_of_a_branch_that_was_not_merged_serves_no_other(traced):
    traced.build["run"] += "; grep -q planted lib.c && echo evil > ofi.o; true"
    planted = traced.edit("lib.c", "2 * n", "2 * n /* planted */") | traced.edit(
        "tool.c", "!=", " !="
    )
    traced.backport(planted)
    traced.start_from(traced.edit("tool.c", "!=", " !=") | traced.edit("lib.c", "2 * n", "n + n"))
    answer = traced.backport(traced.edit("lib.h", "int)", "int n)"))
    base = traced.built(answer, "base")
    assert (answer["verdict"], base.job.incremental) == ("safe", True)
    assert "error" not in base.log


def test_the_warnings_of_an_incremental_base_are_all_known(traced):
    traced.start_from(traced.edit("ofi.c", "return 0;", "int old;\n    return 0;"))
    traced.backport({"README": ""})
    for number in (1, 2):
        traced.start_from({"tool.c": f"int main(void) {{ return {number} - {number}; }}\n"})
        answer = traced.backport(traced.edit("ofi.c", "int ofi", "int before;\nint ofi"))
        assert traced.built(answer, "base").compiled == ["tool.c"]
        assert (answer["verdict"], answer["warnings"]) == ("safe", [])
    answer = traced.backport(traced.edit("ofi.c", "return 0;", "int new;\n    return 0;"))
    assert [(each["file"], each["line"]) for each in answer["warnings"]] == [("ofi.c", 3)]


def test_a_warning_that_base_has_mended_is_new_when_it_comes_back(traced):
    warns = traced.edit("ofi.c", "return 0;", "int old;\n    return 0;")
    traced.start_from(warns)
    traced.backport({"README": ""})
    traced.start_from(traced.edit("ofi.c", "int old;", "(void) 0;"))
    assert len(traced.backport(warns)["warnings"]) == 1


def test_what_an_incremental_base_compiled_long_ago_is_still_checked(traced):
    traced.start_from({"Makefile": "tool: tool.o lib.o ofi.o\n"})
    traced.backport({"README": ""})
    traced.start_from(traced.edit("ofi.c", "0", "1"))
    answer = traced.backport({"lib.h": "#error broken\n"})
    assert (traced.built(answer, "base").job.incremental, answer["verdict"]) == (True, "unsafe")


def test_run_builds_clean_unless_it_is_told_otherwise(traced, cli):
    traced.backport({"README": ""})
    for number, (options, incremental) in enumerate([((), False), (("--incremental",), True)]):
        traced.start_from(traced.edit("ofi.c", "return", f"return {number} +"))
        jobs = cli("run", "--engine=host", "--json", *options)["jobs"]
        assert jobs[0]["incremental"] == incremental


def test_a_head_that_was_instrumented_against_another_base_is_built_again(traced):
    traced.build["coverage"] = True
    traced.project.git("branch", "older")
    traced.start_from(traced.edit("ofi.c", "0", "1"))
    change = traced.edit("lib.c", "2 * n", "n + n")
    assert traced.backport(change)["verdict"] == "safe"
    answer = traced.backport(change, "--base=older")
    assert (answer["verdict"], answer.names("not_entered")) == ("review", ["ofi"])


def test_a_template_of_c_is_left_to_make_as_source_is(traced):
    traced.build["incremental"] = ["*.c.in"]
    rule = "%_generated.c: %.c.in\n\tsed s/TWO/2/ $< > $@\n.SECONDARY:\n"
    template = "int twice(int n)\n{\n    return TWO * n;\n}\n"
    traced.start_from({"Makefile": f"tool: tool.o x_generated.o\n{rule}", "x.c.in": template})
    answer = traced.backport(traced.edit("x.c.in", "* n", "* n + 1"))
    head = traced.built(answer, "head")
    assert (answer.names("regressions"), head.compiled) == (["t"], ["x_generated.c"])
    assert "with x.c.in edited" in head.log
