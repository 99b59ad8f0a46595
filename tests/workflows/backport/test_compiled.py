"""Which changed lines a build compiled."""

import os
import shutil
import subprocess

import pytest
from git_projects import Project
from traced_projects import FILES, LIBRARY, PLAIN, fates

BOTH = {"lib.c": LIBRARY.replace("n += 0;", "not C").replace("2 * n", "n + n")}
ONE_OF_TWO = {"lib.c:4": False, "lib.c:8": True}
CMAKE = """\
cmake_minimum_required(VERSION 3.16)
project(p C)
add_executable(tool lib.c tool.c)
"""
BY_CMAKE = 'cmake -B b -G Ninja {} >/dev/null; ninja -C b; cp b/tool "$OUT"; rm -r b'


@pytest.mark.parametrize(
    "recipe",
    [
        PLAIN,
        '/usr/bin/gcc -c lib.c tool.c; gcc lib.o tool.o -o"$OUT/tool"',
        'clang -Werror -MD -MF d -c lib.c; clang tool.c lib.o -o "$OUT/tool"',
        f"env -i PATH=/usr/bin:/bin {PLAIN}",
        'ln -s "$(which gcc)" translate; ./translate lib.c tool.c -o "$OUT/tool"',
        """echo 'exec gcc "$@"' > wrap; sh wrap lib.c tool.c -o "$OUT/tool" """,
        """echo "-c lib.c -o 'a b.o'" > args; cc @args; cc tool.c 'a b.o' -o "$OUT/tool" """,
        'cc -E lib.c > lib.i; cc lib.i tool.c -o "$OUT/tool"',
        f"mkdir -p far/away; cp *.[ch] far/away; cd far/away; {PLAIN}; rm -r ../../far",
        'ln -s lib.c other.c; cc other.c tool.c -o "$OUT/tool"',
        f"sed -i '1i #define SHIFTED' lib.c; {PLAIN}",
        BY_CMAKE.format("-DCMAKE_UNITY_BUILD=ON"),
    ],
)
def test_lines_are_told_apart_however_the_compiler_is_called(traced, recipe):
    traced.start_from({"CMakeLists.txt": CMAKE})
    traced.build["run"] = recipe
    answer = traced.backport(BOTH)
    assert (answer["verdict"], fates(answer)) == ("review", ONE_OF_TWO)


@pytest.mark.parametrize("compiler", ["ccache gcc", "/usr/lib/ccache/gcc"])
def test_a_hit_in_ccache_counts(traced, tmp_path, compiler):
    traced.build["env"] = {"CCACHE_DIR": str(tmp_path / "ccache")}
    traced.build["run"] = f"""
        ccache --zero-stats
        {compiler} -c lib.c
        ccache --print-stats | grep _cache_hit
        cc lib.o tool.c -o "$OUT/tool"
    """
    traced.backport(BOTH)
    answer = traced.backport(BOTH | {"README": "another source, with the same lib.c"})
    assert fates(answer) == ONE_OF_TWO
    (log,) = (tmp_path / "ci/reports/latest/logs").glob("build-*")
    assert "direct_cache_hit\t1" in log.read_text()


def test_nvcc_compiles_for_the_host_and_for_each_architecture(traced, images):
    kernel = (
        "__host__ __device__ int f() {\n#if __CUDA_ARCH__ == 800\nreturn 1;\n"
        "#elif __CUDA_ARCH__ == 900\nreturn 1;\n#else\nreturn 1;\n#endif\n}\n"
    )
    traced.in_image(images.id("cuda"))
    traced.start_from({"k.cu": kernel})
    traced.build["run"] = f"nvcc -arch=sm_80 -c k.cu; {PLAIN}"
    answer = traced.backport({"k.cu": kernel.replace("return 1", "return 2")})
    assert fates(answer) == {"k.cu:3": True, "k.cu:5": False, "k.cu:7": True}


def test_fortran_with_and_without_a_preprocessor(traced):
    files = {
        "a.F90": "subroutine a\n#ifdef X\nprint *, 1\n#endif\nprint *, 1 ! 1\nend\n",
        "b.f90": "subroutine b\n! 1\ninclude 'c.h'\nprint *, 1\nend\n",
        "inc/c.h": "print *, 1\n",
        "d.f": "c 1\n      print *, 1\n      end\n",
    }
    traced.start_from(files)
    traced.build["run"] = f"gfortran -Iinc -c a.F90 b.f90; {PLAIN}"
    answer = traced.backport({name: text.replace("1", "2") for name, text in files.items()})
    compiled = {"a.F90:5": True, "b.f90:4": True, "inc/c.h:1": True}
    assert fates(answer) == {"a.F90:3": False, "d.f:2": False, **compiled}


@pytest.mark.parametrize(
    "attempt",
    ["cc -E ofi.c", "cc -MM ofi.c", "cc -c ofi.c || true", "cat ofi.c", "cc -c twin/ofi.c"],
)
def test_a_file_that_was_only_read_is_not_compiled(traced, attempt):
    broken = "int ofi(void) {\n    return 0;\n}\nint more = 1;\n"
    if "true" in attempt:
        broken = broken.replace("= 1", "1")
    traced.start_from({"twin/ofi.c": broken})
    traced.build["run"] = f"{attempt} >/dev/null 2>&1; {PLAIN}".replace("||", "2>&- ||")
    answer = traced.backport({"ofi.c": broken})
    assert (answer.status, fates(answer)) == (3, {"ofi.c:4": False})


def test_a_line_that_breaks_the_build_was_compiled(traced):
    answer = traced.backport(traced.edit("lib.c", "2 * n", "not C"))
    assert (answer["verdict"], fates(answer)) == ("unsafe", {"lib.c:8": True})


def test_comments_and_other_files_need_no_compiler(traced):
    comments = {"ofi.c": "/* a\n b */\nint ofi(void) { // c\n\n    return 0;\r\n}\n"}
    answer = traced.backport(comments | {"Makefile.inc": "A = 1\n", "logo.png": b"\0\1"})
    assert (answer["verdict"], answer["reach"]) == ("safe", [])
    assert answer["other_files"] == ["Makefile.inc", "logo.png"]


def test_removed_lines_are_judged_on_base(traced):
    lost = LIBRARY.replace("    n += 0;\n", "").replace("    if (n > 100)\n", "/*\n")
    answer = traced.backport({"lib.c": lost.replace("200;\n", "200;\n*/\n"), "ofi.c": None})
    gone = {f"-ofi.c:{line}": False for line in (1, 2, 3)}
    assert fates(answer) == {"-lib.c:4": False, "-lib.c:6": True, "-lib.c:7": True, **gone}


def test_a_macro_counts_where_it_is_expanded_and_its_arguments_where_they_are_kept(traced):
    macros = (
        "#define INNER(n) (n)\n#define OUTER(n) \\\n INNER(n)\n#define IDLE(n) n n\n#define K 3\n"
    )
    calls = "    assert(no\n such thing);\n    n = OUTER(\n n);\n    return 2"
    traced.build["run"] = PLAIN.replace("cc", "cc -DNDEBUG -include assert.h")
    answer = traced.backport(
        {
            "lib.h": macros + "int twice(int);\n",
            "lib.c": LIBRARY.replace("    return 2 *", calls + " *"),
        }
    )
    missed = [name for name, compiled in fates(answer).items() if not compiled]
    assert missed == ["lib.c:8", "lib.c:9", "lib.h:4"]


def test_a_template_is_compiled_as_what_is_made_from_it(traced):
    template = "int a@N@ = 1;\nint b = 1;\nint c, d, e;\n#ifdef X\nint f = 1;\n#endif\n"
    traced.start_from({"used/v.c.in": template, "idle/v.c.in": template})
    traced.build["run"] = f"sed s/@N@/7/ used/v.c.in > used/v_made.c; cc -c used/v_made.c; {PLAIN}"
    edited = template.replace("1", "2")
    answer = traced.backport({"used/v.c.in": edited, "idle/v.c.in": edited})
    assert [name for name, seen in fates(answer).items() if seen] == [
        "used/v.c.in:1",
        "used/v.c.in:2",
    ]
    assert len(fates(answer)) == 6


def test_a_header_that_only_a_later_build_includes_is_compiled_by_that(traced):
    traced.start_from({"api.h": "int one;\n"})
    traced.build["run"] = f'{PLAIN}; cp api.h "$OUT"'
    user = 'echo "#include <api.h>" > u.c; cc -isystem "$OUT_LIB" -c u.c -o "$OUT/u.o"'
    traced.builds["user"] = {"needs": ["lib"], "run": user}
    answer = traced.backport({"api.h": "int two;\n"})
    assert [row["compiled"] for row in answer["reach"]] == [["build:user[a=1]"]]


def test_what_a_test_compiles_in_a_kept_tree_counts(traced):
    traced.build["keep_tree"] = True
    traced.tests["t"]["run"] = 'cd "$TREE_LIB"; cc -c ofi.c'
    answer = traced.backport(traced.edit("ofi.c", "0", "1"))
    assert (answer["verdict"], answer["reach"][0]["compiled"]) == ("safe", ["test:t[a=1]"])


def test_the_lines_of_a_moved_submodule_are_judged(traced, tmp_path):
    module = Project(tmp_path / "module", {"m.c": "int m = 1;\n", "idle.c": "int i = 1;\n"})
    traced.project.git("submodule", "add", str(module.path), "module")
    traced.start_from({})
    traced.build["run"] = f"cc -c module/m.c; {PLAIN}"
    module.commit({"m.c": "int m = 2;\n", "idle.c": "int i = 2;\n"})
    traced.project.git("-C", "module", "pull", "-q")
    assert fates(traced.backport({})) == {"module/idle.c:1": False, "module/m.c:1": True}


def test_a_build_that_was_stored_unwatched_is_made_again(traced, cli):
    traced.write_matrix()
    assert cli("run", "--engine=host").status == 0
    answer = traced.backport(traced.edit("lib.c", "    if (n > 100)\n        return 200;\n", ""))
    assert (answer["verdict"], set(fates(answer).values())) == ("safe", {True})


def test_where_the_watcher_cannot_be_built_that_is_said(traced, tmp_path, monkeypatch):
    tools = tmp_path / "tools"
    tools.mkdir()
    for name in ("bash", "git", "awk", "stat", "realpath", "cp", "xargs", "grep"):
        (tools / name).symlink_to(shutil.which(name))
    traced.build["run"] = f"PATH={os.environ['PATH']}; {PLAIN}"
    for name, ignored in ("manual", "*.c"), ("other", "ofi.c"):
        source = traced.build["source"] | {"ignore": [ignored]}
        traced.builds[name] = {"source": source, "run": 'cp lib.h "$OUT"'}
    monkeypatch.setenv("PATH", str(tools))
    answer = traced.backport(traced.edit("lib.c", "2 * n", "n + n"))
    assert answer["verdict"] == "not-validated"
    assert "cannot be told" in answer["reasons"][0]
    assert "no C compiler" in answer["unwatched"][0]["reason"]
    assert {each["job"] for each in answer["unwatched"]} == {"build:lib[a=1]", "build:other[a=1]"}


def test_a_watched_build_behaves_as_any_other(traced):
    traced.build["run"] = f"""
        cc -fsanitize=address lib.c tool.c -o checked; ./checked
        sleep 30 & kill -STOP $!; sleep 0.1; grep -i 'state:.t' /proc/$!/status; kill -KILL $!
        bash -c 'kill -SEGV $$' || test $? = 139
        {PLAIN}
    """
    assert traced.backport(traced.edit("lib.c", "2 * n", "n + n"))["verdict"] == "safe"


def test_a_sanitizer_can_be_preloaded(traced):
    traced.build["run"] += '; LD_PRELOAD=$(cc -print-file-name=libasan.so) "$OUT/tool"'
    assert traced.backport(traced.edit("lib.c", "2 * n", "n + n"))["verdict"] == "safe"


@pytest.mark.parametrize(
    ("line", "compiled"),
    [
        ("if (n) assert(not C);", False),
        ("switch (n) { case 9: assert(not C); }", False),
        ("if (n) (void)twice(0);", True),
    ],
)
def test_a_dropped_statement_is_found_anywhere_on_its_line(traced, line, compiled):
    traced.build["run"] = PLAIN.replace("cc", "cc -DNDEBUG -include assert.h")
    answer = traced.backport(traced.edit("lib.c", "    return 1;", f"    int n = 0; {line}"))
    assert fates(answer) == {"lib.c:11": compiled}


@pytest.mark.parametrize(
    "mention",
    [
        {"lib.c": LIBRARY + '#include "m.h"\n#if defined(FAST)\nchar *s = "FAST";\n#endif\n'},
        {
            "lib.c": LIBRARY + '#include "m.h"\n',
            "tool.c": "#define FAST 0\nint main() { return FAST; }",
        },
    ],
)
def test_to_name_a_macro_is_not_to_expand_it(traced, mention):
    traced.start_from({"m.h": "#define FAST f()\n", **mention})
    assert fates(traced.backport({"m.h": "#define FAST not C\n"})) == {"m.h:1": False}


@pytest.mark.parametrize("shipped", [True, False])
def test_a_grammar_counts_only_through_a_scanner_that_was_made_from_it(traced, shipped):
    grammar = "%option noyywrap\n%%\na { return 1; }\n%%\n"
    traced.start_from({"s.l": grammar})
    if shipped:
        subprocess.run(["flex", "s.l"], cwd=traced.project.path, check=True)
        traced.start_from({})
    traced.build["run"] = f"test -f lex.yy.c || flex s.l; cc -c lex.yy.c; {PLAIN}"
    assert fates(traced.backport({"s.l": grammar.replace("1", "2")})) == {"s.l:3": not shipped}


def test_the_template_of_a_build_system_that_no_job_uses_is_not_compiled(traced):
    template = "int a;\nint b;\nint c;\n#undef HAVE_X\n"
    traced.start_from({"config.h.in": template, "config.h.cmake": template})
    fill = "sed 's|#undef.*|/* & */|' config.h.in > config.h"
    traced.build["run"] = f"{fill}; {PLAIN} -include config.h"
    edits = {"config.h.in": "#undef HAVE_Y\n", "config.h.cmake": "#error @OOPS@\n"}
    answer = traced.backport({name: template + line for name, line in edits.items()})
    assert fates(answer) == {"config.h.cmake:5": False, "config.h.in:5": True}


def test_code_that_a_changed_condition_takes_away_is_not_compiled(traced):
    traced.build["run"] = 'cc -DDEBUG lib.c tool.c -o "$OUT/tool"'
    answer = traced.backport(traced.edit("lib.c", "#ifdef DEBUG", "\n#ifdef OPAL_DEBUG"))
    assert answer["verdict"] == "review"
    assert [line for line, compiled in fates(answer).items() if not compiled] == ["lib.c:5"]


def test_a_renamed_file_counts_whole_if_no_build_reads_it(traced):
    traced.build["run"] = 'cc *lib.c tool.c -o "$OUT/tool"'
    moved = {"ofi.c": None, "fabric.c": FILES["ofi.c"], "lib.c": None, "mylib.c": FILES["lib.c"]}
    assert fates(traced.backport(moved)) == {f"fabric.c:{n}": False for n in (1, 2, 3)}


def rename_a_header(traced, inclusion, change):
    """`lib.c` follows the header to its new name, and `ofi.c`, which nothing compiles, does not."""
    header = "int helper(void);\n"
    uses = traced.edit("lib.c", "int unused", '#include "util/old.h"\nint unused')
    traced.start_from(uses | {"util/old.h": header, "ofi.c": f"int a;\n{inclusion}\n"})
    follows = {"lib.c": uses["lib.c"].replace("old.h", "new.h")}
    return traced.backport({"util/old.h": None, "util/new.h": header, **follows, **change})


@pytest.mark.parametrize("incremental", [{}, {"incremental": ["*"]}])
@pytest.mark.parametrize("name", ['"util/old.h"', "<util/old.h>", '"../util/old.h"', '"old.h"'])
def test_uncompiled_source_that_includes_a_lost_header_needs_a_review(traced, name, incremental):
    traced.build |= incremental
    answer = rename_a_header(traced, f"#include {name}", {})
    assert answer["verdict"] == "review"
    assert [line for line, compiled in fates(answer).items() if not compiled] == ["ofi.c:2"]


@pytest.mark.parametrize(
    ("inclusion", "change"),
    [
        ('#include "other/old.h"', {}),
        ('#include "bold.h"', {}),
        ('/*\n#include "util/old.h"\n*/', {}),
        ('#include "util/old.h"', {"include/util/old.h": "/* moved */\n"}),
        ('#include "util/old.h"', {"util/old.h.in": "/* generated */\n"}),
    ],
    ids=["another folder", "another name", "a comment", "still there", "from a template"],
)
def test_an_inclusion_that_has_lost_nothing_is_no_change(traced, inclusion, change):
    assert rename_a_header(traced, inclusion, change)["verdict"] == "safe"


def test_a_header_that_the_system_has_too_is_not_lost(traced):
    uses = traced.edit("lib.c", "int unused", "#include <stdio.h>\nint unused")
    traced.start_from(uses | {"compat/stdio.h": "/* unused */\n", "ofi.c": "#include <stdio.h>\n"})
    assert traced.backport({"compat/stdio.h": None})["verdict"] == "safe"


def test_an_added_line_that_includes_a_lost_header_counts_once(traced):
    answer = rename_a_header(traced, "", {"ofi.c": 'int a;\n#include "util/old.h"\n'})
    assert [row["first"] for row in answer["reach"] if row["file"] == "ofi.c"] == [2]


def test_a_file_that_uncompiled_source_includes_is_source(traced):
    traced.start_from({"ofi.c": '#include "ofi/errors.def"\n', "ofi/errors.def": "X(a)\n"})
    answer = traced.backport({"ofi/errors.def": "X(b)\n", "image.def": "Bootstrap: docker\n"})
    assert (fates(answer), answer["other_files"]) == ({"ofi/errors.def:1": False}, ["image.def"])
