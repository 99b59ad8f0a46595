"""A change to a makefile, to configure's input or to a need compiles only what follows from it."""

import json

import pytest

from linkmatrix.execute.incremental import whole_tree

MAKEFILE = """\
CFLAGS = -MMD
tool: tool.o lib.o value.o
value.o: CFLAGS += -DVALUE=1
-include *.d
"""
FILES = {
    "Makefile": MAKEFILE,
    "VERSION": "1\n",
    "tool.c": '#include "lib.h"\nextern int value;\n'
    "int main(void) { return value * twice(2) != 4; }\n",
    "value.c": "int value = VALUE;\n",
}
RUN = (
    '[[ ${LINKMATRIX_INCREMENTAL-} ]] || { echo configuring; sh configure; }; make; cp tool "$OUT"'
)


@pytest.fixture
def traced(traced):
    traced.build |= {"incremental": ["*"], "run": RUN}
    traced.start_from(FILES | {"configure": ":\n"})
    return traced


def with_flag(flag):
    return {"Makefile": MAKEFILE.replace("-DVALUE=1", flag)}


@pytest.mark.parametrize("globs", [["*"], ["*.c"]], ids=["whole tree", "objects"])
@pytest.mark.parametrize(
    ("change", "compiled", "verdict"),
    [
        ({"Makefile": MAKEFILE + "# a remark\nUNUSED = 1\n"}, [], "safe"),
        (with_flag("-DVALUE=2"), ["value.c"], "unsafe"),
        (
            {"Makefile": MAKEFILE.replace("-MMD", "-MMD -O1")},
            ["lib.c", "tool.c", "value.c"],
            "safe",
        ),
        ({"Makefile": MAKEFILE + "export CPATH = x\n"}, ["lib.c", "tool.c", "value.c"], "safe"),
        ({"Makefile": MAKEFILE.replace("lib.o", "lib.o ofi.o")}, ["ofi.c"], "safe"),
    ],
    ids=["remark", "one flag", "all flags", "exported", "another source"],
)
def test_a_makefile_compiles_the_objects_whose_commands_changed(
    traced, globs, change, compiled, verdict
):
    traced.build["incremental"] = globs
    answer = traced.backport(change)
    head = traced.built(answer, "head")
    assert (head.compiled, head.job.incremental, answer["verdict"]) == (compiled, True, verdict)
    assert ("configuring" in head.log) == (globs != ["*"])


def test_a_script_that_asks_make_first_still_shows_its_commands(traced):
    traced.build["run"] = 'make -q || make; cp tool "$OUT"'
    assert traced.backport(with_flag("-DVALUE=2")).names("regressions") == ["t"]


def test_a_makefile_that_sets_make_is_not_made_again_by_the_dry_run(traced, tmp_path):
    """ROMIO's does. Its configure then really ran, over and over."""
    remade = f"Makefile: Makefile.in\n\techo >> {tmp_path}/remade\n"
    outer = f"MAKE = make\nall: tool\n\t$(MAKE) -C sub\n{MAKEFILE}"
    traced.start_from({"Makefile": outer, "sub/Makefile": f"all:\n{remade}", "sub/Makefile.in": ""})
    head = traced.built(traced.backport({"Makefile": f"{outer}# a remark\n"}), "head")
    assert (head.job.incremental, head.compiled) == (True, [])
    assert not (tmp_path / "remade").exists()


@pytest.mark.parametrize(("users", "is_copied"), [(1, False), (3, True)])
def test_head_gets_a_copy_of_a_cache_only_if_it_has_much_to_compile(
    traced, monkeypatch, users, is_copied
):
    monkeypatch.setattr(whole_tree, "FEW_STEPS", 2)
    traced.build |= {"caches": ["c"], "run": f'ls "$CACHE_C"; touch "$CACHE_C/warm"; {RUN}'}
    traced.start_from({"value.c": '#include "lib.h"\nint value = 1;\n'})
    name = "lib.h" if users == 3 else "lib.c"
    head = traced.built(traced.backport(traced.edit(name, "int twice", "int  twice")), "head")
    assert (len(head.compiled), "warm" in head.log) == (users, is_copied)


HEADER = {"value.c": '#include "version.h"\nint value = V;\n'}
WRITES = 'echo "#define V $(cat VERSION)" > version.h'
RECIPE = WRITES.replace("$", "$$")


@pytest.mark.parametrize(
    "files",
    [
        with_flag("-DVALUE=$(shell cat VERSION)"),
        with_flag("-DVALUE=`sh version.sh`") | {"version.sh": "cat VERSION"},
        {
            "Makefile": f"{MAKEFILE}value.o: CC = sh wrap\n",
            "wrap": 'cc "$@" -DVALUE=$(cat VERSION)',
        },
        with_flag("@flags") | {"configure": 'echo "-DVALUE=$(cat VERSION)" > flags'},
        HEADER | {"configure": WRITES},
        HEADER | {"configure": f"test -f version.h || {WRITES}; cat VERSION"},
        HEADER | {"configure": WRITES, "Makefile": "tool: tool.o lib.o value.o\n"},
        HEADER | {"Makefile": f"{MAKEFILE}value.o: | version.h\nversion.h:\n\t{RECIPE}\n"},
    ],
    ids=[
        "$(shell)",
        "in the recipe",
        "wrapper",
        "response file",
        "configure",
        "guarded",
        "untracked",
        "by make",
    ],
)
def test_a_version_reaches_the_program_by_any_way(traced, files):
    traced.start_from(files)
    answer = traced.backport({"VERSION": "2\n"})
    assert answer.names("regressions") == ["t"]
    assert traced.built(answer, "head").compiled == ["value.c"]


@pytest.mark.parametrize("by_make_too", [False, True])
def test_a_header_that_configure_writes_again_unchanged_compiles_nothing(traced, by_make_too):
    """Automake has such a rule for each file of AC_CONFIG_FILES, as for PMIx's pmix_version.h."""
    configure = f"touch config.status; {WRITES}"
    files = {"configure": configure, "first.mk": f"version.h: config.status\n\t{RECIPE}\n"}
    if by_make_too:
        files["Makefile"] = f"all:\n\t$(MAKE) -f first.mk\n\t$(MAKE) tool\n{MAKEFILE}"
    traced.start_from(HEADER | files)
    head = traced.built(traced.backport({"configure": f"# a remark\n{configure}"}), "head")
    assert (head.compiled, head.job.status) == ([], "passed")

    # A changed flag has the script run twice.
    makefile = (traced.project.path / "Makefile").read_text() + "lib.o: CFLAGS += -O1\n"
    change = {"configure": f"# another\n{configure}", "Makefile": makefile}
    assert traced.built(traced.backport(change), "head").compiled == ["lib.c"]


@pytest.mark.parametrize(
    ("files", "change"),
    [
        (HEADER | {"configure": WRITES}, {"configure": ":\n"}),
        ({}, {"lib.c": None}),
        ({}, {"Makefile": MAKEFILE.replace("lib.o ", "")}),
        ({}, {"Makefile": MAKEFILE + "LDLIBS = -lno-such-library\n"}),
        (
            {"Makefile": f"{MAKEFILE}tool: | made\nmade:\n\ttouch $@\n"},
            {"Makefile": f"{MAKEFILE}tool: | made\n"},
        ),
        (
            with_flag("-I. -DVALUE=1") | {"value.c": "#include <errno.h>\nint value = 1;\n"},
            {"errno.h": "#error\n"},
        ),
        (
            {"Makefile.in": MAKEFILE, "Makefile": None, "configure": "cp Makefile.in Makefile"},
            {"Makefile.in": "no rule"},
        ),
    ],
    ids=[
        "header not written",
        "source gone",
        "object left out",
        "link flag",
        "rule gone",
        "header hidden",
        "template",
    ],
)
def test_nothing_that_is_left_over_hides_a_broken_build(traced, files, change):
    traced.start_from(files)
    assert traced.backport(change).names("regressions") == ["lib"]


MADE = f"{MAKEFILE}version.h:\n\t{RECIPE}\n"
IN_A_FOLDER = (
    "tool: tool.o lib.o obj/value.o\nobj/value.o: value.c | obj\n\tcc -DVALUE=1 -c $< -o $@\n"
)
ARCHIVE = (
    "all: libv.a tool\ntool: tool.o lib.o\n\tcc $^ -L. -lv -o $@\nlibv.a: value.o\n\tar r $@ $^\n"
)


@pytest.mark.parametrize("globs", [["*"], ["*.c"]], ids=["whole tree", "objects"])
@pytest.mark.parametrize(
    ("files", "old", "new"),
    [
        ({"Makefile": ARCHIVE, "value.c": "int value = 1;\n"}, "libv.a tool", "tool libv.a"),
        (HEADER | {"Makefile": f"{MADE}value.o: version.h\n"}, "value.o: version.h", ""),
        ({"Makefile": f"{IN_A_FOLDER}obj:\n\tmkdir $@\n"}, "obj:\n\tmkdir $@", ""),
    ],
    ids=["library", "header", "folder"],
)
def test_what_make_would_need_before_it_is_made_is_not_taken_over(traced, globs, files, old, new):
    traced.build["incremental"] = globs
    traced.start_from(files)
    assert traced.backport(traced.edit("Makefile", old, new)).names("regressions") == ["lib"]


@pytest.mark.parametrize("globs", [["*"], ["*.c"]], ids=["whole tree", "objects"])
def test_a_new_program_that_is_left_to_another_make_is_not_used_too_soon(traced, globs):
    """So Automake makes its `check_PROGRAMS`."""
    traced.build["incremental"] = globs
    rules = f"all: tool\n\t$(MAKE) $(FLAGS) one\n{MAKEFILE}one two: tool.o lib.o value.o\n"
    traced.start_from({"Makefile": f"{rules}\tcc $^ -o $@\n"})
    head = traced.built(traced.backport(traced.edit("Makefile", ") one", ") one two")), "head")
    assert (head.job.incremental, head.compiled) == (True, [])


def test_source_that_begins_to_include_what_is_generated_later_fails(traced):
    traced.start_from({"Makefile": f"all: tool version.h\n{MADE}"})
    assert traced.backport(HEADER).names("regressions") == ["lib"]


@pytest.mark.parametrize("form", ["$(shell {})", "`{}`", "$$({})"])
def test_a_header_that_make_reads_too_reaches_the_flags(traced, form):
    flag = "-DVALUE=" + form.format("sed -n s,//,,p lib.h")
    traced.start_from(with_flag(flag) | {"lib.h": "//1\nint twice(int);\n"})
    answer = traced.backport({"lib.h": "//2\nint twice(int);\n"})
    assert answer.names("regressions") == ["t"]


def test_a_folder_that_a_kept_object_stands_in_the_way_of_raises_no_alarm(traced):
    rules = "tool: tool.o obj/a/lib.o obj/b/value.o\nobj:\n\tmkdir -p obj/a obj/b\n"
    for folder in "ab":
        rules += f"obj/{folder}/%.o: %.c | obj\n\tcc -DVALUE=1 -c $< -o $@\n"
    traced.start_from({"Makefile": rules, "configure": "cat VERSION"})
    assert traced.backport({"VERSION": "2\n", "value.c": "int value = 1;\n"})["verdict"] == "safe"


def test_a_build_that_is_not_made_by_make_is_not_trusted(traced):
    script = "for f in tool lib value; do test -f $f.o || cc -DVALUE=$(cat VERSION) -c $f.c; done"
    traced.build["run"] = f'{script}; cc *.o -o "$OUT/tool"'
    assert traced.backport({"VERSION": "2\n"}).names("regressions") == ["t"]


AUTOTOOLS = {
    "Makefile": None,
    "configure": None,
    "configure.ac": "AC_INIT([x], [1])\nAM_INIT_AUTOMAKE([foreign])\nAC_PROG_CC\n"
    "LT_INIT([disable-static])\n"
    "m4_include([value.m4])\nAC_CONFIG_HEADERS([config.h])\n"
    "AC_CONFIG_FILES([Makefile sub/Makefile])\nAC_OUTPUT\n",
    "value.m4": "AC_DEFINE([V], [1], [A factor])\n",
    "Makefile.am": "SUBDIRS = sub\nbin_PROGRAMS = tool\n"
    "tool_SOURCES = tool.c lib.c\ntool_LDADD = sub/libv.la\n",
    "sub/Makefile.am": "lib_LTLIBRARIES = libv.la\n"
    "libv_la_SOURCES = value.c idle.c\nAM_CPPFLAGS = -DW=1\n",
    "sub/value.c": '#include "config.h"\nint value = V * W;\n',
    "sub/idle.c": "int idle;\n",
}


@pytest.mark.long
def test_autotools_do_only_what_follows_and_give_the_bytes_of_a_clean_build(traced, images, cli):
    traced.in_image(images.id("openmpi"))
    traced.start_from(AUTOTOOLS)
    setup = '[[ ${LINKMATRIX_INCREMENTAL-} ]] || { autoreconf -i; ./configure --prefix="$OUT"; }'
    traced.build["run"] = f"{setup}; make install"
    traced.tests["t"]["run"] = '"$OUT_LIB/bin/tool"'
    answer = traced.backport(traced.edit("value.m4", "[1]", "[2]"))
    assert answer.names("regressions") == ["t"]
    assert traced.built(answer, "head").compiled == ["value.c"]

    answer = traced.backport(traced.edit("sub/Makefile.am", "W=1", "W=3"))
    head = traced.built(answer, "head")
    assert (answer.names("regressions"), head.compiled) == (["t"], ["idle.c", "value.c"])
    assert "checking for" not in head.log
    clean = cli("run", "--only=build", "--source-ref=lib=pr2", "--json")
    assert json.loads(clean.out)["jobs"][-1]["output"] == head.job.output


def test_a_changed_need_compiles_what_includes_its_header(traced, images):
    traced.in_image(images.id("cuda"))
    traced.start_from(HEADER | {"need/version.h": "#define V 1\n"} | with_flag("-I$(OUT_NEED)"))
    traced.builds["need"] = traced.build | {"run": 'cp need/* "$OUT"', "incremental": []}
    traced.build["needs"] = ["need"]
    answer = traced.backport({"need/version.h": "#define V 2\n"})
    assert answer.names("regressions") == ["t"]
    assert traced.built(answer, "head").compiled == ["value.c"]


def test_a_changed_compiler_of_a_need_gets_a_clean_build(traced, images):
    traced.in_image(images.id("cuda"))
    traced.start_from({"need/cc": 'exec cc -DV=1 "$@"', "value.c": "int value = V;\n"})
    traced.builds["need"] = traced.build | {"run": 'cp need/* "$OUT"', "incremental": []}
    traced.build |= {"needs": ["need"], "env": {"CC": "sh /opt/linkmatrix/need/cc"}}
    answer = traced.backport(traced.edit("need/cc", "=1", "=2"))
    assert (answer.names("regressions"), traced.built(answer, "head").job.incremental) == (
        ["t"],
        False,
    )
