"""New warnings, in what real compilers print. Each side is built in a folder of its own."""

import os
import random
import subprocess
from dataclasses import dataclass, replace
from pathlib import Path

import pytest
from git_projects import write
from sample_runs import job, run_of

from linkmatrix.engines import log
from linkmatrix.reach.model import DiffLine, FileDiff
from linkmatrix.results.model import Status
from linkmatrix.workflows.backport.warnings import Uncompared, compare_warnings

BUILD = job("lib", kind="build", log="build.log")
UNUSED = "int {}(void) {{\n  int spare;\n  return 0;\n}}\n".format
CLEAN = "int {}(void) {{\n  return 0;\n}}\n".format
SHIFT = "\n" * 7
compilers = pytest.mark.parametrize("cc", ["gcc", "clang"])


def diff_of(base_file, file, old, new):
    command = ["git", "diff", "--no-index", "-U9999", old if old.exists() else os.devnull, new]
    patch = subprocess.run(command, capture_output=True, text=True, check=False).stdout
    lines, numbers = [], {"-": 0, "+": 0}
    for line in patch.partition("\n@@")[2].splitlines()[1:]:
        sides = line[0].strip() or "-+"
        numbers |= {side: numbers[side] + 1 for side in sides}
        lines.append(DiffLine(*(numbers[s] if s in sides else None for s in "-+"), line[1:]))
    return FileDiff(file, base_file, "source", (tuple(lines),))


@dataclass
class Sides:
    root: Path

    def build(self, script, base, changes, head_script=None, renamed=None):
        old_names = renamed or {}
        head = {name: text for name, text in base.items() if name not in old_names.values()}
        for side, files in (("base", base), ("head", head | changes)):
            source = self.source(side)
            write(source, files)
            command = head_script if side == "head" and head_script else script
            done = subprocess.run(
                ["bash", "-ec", f"exec 2>&1; {command}"], cwd=source, stdout=subprocess.PIPE
            )
            assert done.returncode == 0, done.stdout
            self.log(side).parent.mkdir()
            self.log(side).write_bytes(done.stdout)
        names = {name: old_names.get(name, name) for name in changes}
        self.diff = [
            diff_of(old, new, self.source("base") / old, self.source("head") / new)
            for new, old in names.items()
        ]
        return self

    def source(self, side):
        return self.root / f"store/scratch/1.{side[1] * 12}/src"

    def log(self, side):
        return self.root / side / "build.log"

    def compare(self, diff=True, base=BUILD, head=BUILD):
        runs = [run_of(cells=[({}, [each])]) for each in (base, head)]
        sides = runs[0], self.root / "base", runs[1], self.root / "head"
        return compare_warnings(*sides, self.diff if diff else ())

    def new(self, **options):
        found = self.compare(**options)
        assert found.uncompared == ()
        return [(each.file, each.line) for each in found.new]

    def new_either_way(self):
        """`backport` has the diff, and `compare` has not."""
        assert self.new(diff=False) == self.new()
        return self.new()


@pytest.fixture
def sides(tmp_path):
    return Sides(tmp_path)


@compilers
def test_a_new_warning_has_its_place_words_and_option_in_spite_of_colours(sides, cc):
    script = f'{cc} -Wall -fdiagnostics-color=always -c "$PWD/a.c"'
    (found,) = sides.build(script, {"a.c": CLEAN("f")}, {"a.c": UNUSED("f")}).compare().new
    assert (found.file, found.line, found.option) == ("a.c", 2, "-Wunused-variable")
    assert found.message.startswith("unused variable") and found.builds == (BUILD.id,)


OLD_WARNINGS = """\
#include <stdio.h>
#include <string.h>
#define A 1
#define A 2
#define WIDE(x) ((x) << 40)
#define GLUE(a, b) a##b
#define NAMED(line) GLUE(guard_, line)
int main(int n, char **words) {
  char name[4];
  int NAMED(__LINE__);
  struct { int a; } unnamed = {0};
  printf("%d", unnamed);
  strcpy(name, "too long");
  __asm__(".pushsection .data; .byte 200; .popsection");
  return WIDE(n) + !tmpnam(0) + name[n];
}
"""


@compilers
@pytest.mark.parametrize("flags", ["-g", "-O2 -D_FORTIFY_SOURCE=2"])
def test_old_warnings_survive_a_shift_a_rename_and_another_folder(sides, cc, flags):
    script = f'echo nop > s.s; {cc} {flags} -Wall -Wno-error "$PWD"/*.c s.s'
    sides.build(script, {"a.c": OLD_WARNINGS}, {"b.c": SHIFT + OLD_WARNINGS}, None, {"b.c": "a.c"})
    assert sides.log("head").read_text().count("warning") > 5
    assert sides.new_either_way() == []


@compilers
def test_a_second_instance_is_new(sides, cc):
    sides.build(f"{cc} -Wall -c a.c", {"a.c": UNUSED("f")}, {"a.c": UNUSED("f") + UNUSED("g")})
    assert sides.new_either_way() == [("a.c", 6)]


def test_the_new_instance_is_told_from_the_shifted_one_whose_line_it_takes(sides):
    sides.build("gcc -Wall -c a.c", {"a.c": UNUSED("f")}, {"a.c": UNUSED("g") + UNUSED("f")})
    assert sides.new_either_way() == [("a.c", 2)]


def test_mending_one_instance_does_not_excuse_another(sides):
    mended = UNUSED("f").replace("return 0", "return spare = 1")
    changes = {"a.c": mended + "int g(void) { int spare; return 0; }\n"}
    assert sides.build("gcc -Wall -c a.c", {"a.c": UNUSED("f")}, changes).new() == [("a.c", 5)]


@compilers
def test_an_edited_line_in_a_renamed_function_keeps_its_warning(sides, cc):
    edited = SHIFT + UNUSED("g").replace("spare;", "spare = 1;")
    assert sides.build(f"{cc} -Wall -c a.c", {"a.c": UNUSED("f")}, {"a.c": edited}).new() == []


def test_a_function_takes_its_warning_to_another_file(sides):
    base = {"a.c": UNUSED("f") + UNUSED("g"), "b.c": CLEAN("h")}
    changes = {"a.c": UNUSED("f"), "b.c": CLEAN("h") + UNUSED("g")}
    assert sides.build("gcc -Wall -c *.c", base, changes).new_either_way() == []


@compilers
def test_a_headers_warning_counts_once_however_it_is_reached(sides, cc):
    script = f'cc="{cc} -Wall -c"; $cc -Iinc *.c; cd sub; $cc -I../inc *.c; $cc -I$PWD/../inc *.c'
    header, user = "static inline " + UNUSED("f"), '#include "x.h"\n'
    base = {"inc/x.h": header, "a.c": user, "sub/b.c": ""}
    changes = {"sub/b.c": user, "inc/x.h": header + "#warning old\n"}
    assert sides.build(script, base, changes).new_either_way() == [("inc/x.h", 5)]


@compilers
def test_a_further_use_of_a_macro_that_warns_is_new_where_it_stands(sides, cc):
    use = "int {}(int n) {{ return WIDE(n); }}\n".format
    base = {"x.h": "#define WIDE(x) ((x) << 40)\n", "a.c": '#include "x.h"\n' + use("f")}
    sides.build(f"{cc} -c a.c", base, {"a.c": base["a.c"] + use("g")})
    assert sides.new_either_way() == [("a.c", 3)]


def test_a_warning_in_a_system_header_stands_at_its_caller(sides):
    copy = '#include <string.h>\nchar b[4];\nvoid f(void) {{\n  strcpy(b, "{}");\n}}\n'.format
    sides.build("gcc -O2 -D_FORTIFY_SOURCE=2 -c a.c", {"a.c": copy("ok")}, {"a.c": copy("long")})
    assert sides.new_either_way() == [("a.c", 4)]


SUB_MAKES = {
    "Makefile": "all: a b\na b:\n\t$(MAKE) -C $@ CFLAGS=-Wall util.o\n.PHONY: a b\n",
    "a/util.c": UNUSED("f"),
    "b/util.c": CLEAN("f"),
}


def test_namesakes_in_the_folders_of_sub_makes_are_told_apart(sides):
    sides.build("make", SUB_MAKES, {"b/util.c": UNUSED("f")})
    assert sides.new_either_way() == [("b/util.c", 2)]


def test_parallel_sub_makes_raise_no_alarm(sides):
    base = SUB_MAKES | {"b/util.c": UNUSED("g")}
    sides.build("make", base, {"b/util.c": SHIFT + UNUSED("g")}, "make -j2")
    assert sides.new_either_way() == []


@pytest.mark.parametrize(("edited", "new"), [("a/util.c", []), ("b/util.c", [("b/util.c", 9)])])
def test_what_an_incremental_build_left_alone_excuses_nothing(sides, edited, new):
    sides.build("make", SUB_MAKES, {edited: SHIFT + UNUSED("f")}, f"make {edited[0]}")
    assert sides.new(head=replace(BUILD, incremental=True)) == new


def test_gfortran_takes_several_lines_for_a_warning(sides):
    routine = "subroutine {}(a)\n  call t(1)\n  call t(1.0)\nend\n".format
    changes = {"a.f90": SHIFT + routine("s") + "subroutine u()\n  integer :: spare\nend\n"}
    script = "gfortran -Wall -fallow-argument-mismatch -fdiagnostics-color=always -c a.f90"
    sides.build(script, {"a.f90": routine("s")}, changes)
    assert sides.new_either_way() == [("a.f90", 13)]
    assert sides.compare().new[0].option == "-Wunused-variable"


def test_nvcc_and_ptxas_are_read(sides):
    kernel = "__global__ void {} {}(unsigned *p) {{ *p = -1; }}\n".format
    changes = {"k.cu": SHIFT + kernel("", "a") + kernel("__launch_bounds__(1024, 64)", "b")}
    found = sides.build("nvcc -cubin k.cu", {"k.cu": kernel("", "a")}, changes).compare().new
    assert [(e.file, e.line, e.option) for e in found] == [("k.cu", 9, "#68-D"), (None, None, None)]
    assert found[1].message.startswith("ptxas: ")


@pytest.mark.parametrize("flags", ["", "-g", "-fuse-ld=gold"])
def test_the_linker_is_read(sides, flags):
    main = "#include <stdio.h>\nint main(void) {{ return {}; }}\n".format
    sides.build(f"gcc {flags} a.c", {"a.c": main("0")}, {"a.c": main("!tmpnam(0)")})
    (found,) = sides.compare().new
    assert found.file == "a.c" and "tmpnam" in found.message


def test_other_tools_warnings_are_not_a_compilers(sides):
    others = """\
libtool: warning: relinking 'libmpi.la'
libtool: install: warning: remember to run 'libtool --finish /opt/lib'
configure: WARNING: no Fortran compiler
configure.ac:12: warning: The macro `AC_PROG_CC_C99' is obsolete.
ompi/Makefile.am:3: warning: source file 'a/b.c' is in a subdirectory,
make[2]: warning: -j4 forced in submake: resetting jobserver mode.
make: Warning: File 'a.c' has modification time 3 s in the future
lto-wrapper: warning: using serial compilation of 2 LTRANS jobs
/src/x.h:3: warning: Member f() of file x.h is not documented.
Warning: no manual was built
    7 | puts("a.c:1:2: warning: quoted [-Wall]");
"""
    changes = {"others": others, "rules.inc": "all:\n\tcat others\nall:\n\tcat others\n"}
    assert sides.build("true", {"a": ""}, changes, "make -f rules.inc").new_either_way() == []


def test_a_note_that_another_compiler_parts_from_its_warning_raises_no_alarm(sides):
    base = {"x.h": "#define WIDE(x) ((x) << 40)\n", "b.c": UNUSED("g")}
    base["a.c"] = '#include "x.h"\nint f(int n) { return WIDE(n); }\n'
    script = (
        "gcc -c a.c 2> a; gcc -Wall -c b.c 2> b; sed '/note:/,$d' a; cat b; sed -n '/note:/,$p' a"
    )
    assert sides.build("gcc -Wall -c a.c b.c", base, {}, script).new() == []


def shuffled_pieces(text, seed):
    """As if each half came from a clang of its own, at the same time."""
    pieces = [p for p in text.replace(": ", ": \0").replace("\n", "\n\0").split("\0") if p]
    halves, draw = [pieces[: len(pieces) // 2], pieces[len(pieces) // 2 :]], random.Random(seed)
    return "".join(draw.choice([half for half in halves if half]).pop(0) for _ in pieces)


@pytest.mark.parametrize("torn", [["base"], ["head"], ["base", "head"]])
@pytest.mark.parametrize("added", ["", UNUSED("late")])
def test_lines_that_clangs_tore_neither_alarm_nor_hide(sides, torn, added):
    base = {f"{name}.c": "".join(UNUSED(f"{name}{n}") for n in range(9)) for name in "ab"}
    sides.build("clang -Wall -c a.c b.c", base, {"b.c": SHIFT + base["b.c"] + added})
    whole = {side: sides.log(side).read_text() for side in torn}
    for seed in range(20):
        for side in torn:
            sides.log(side).write_text(shuffled_pieces(whole[side], f"{side}{seed}"))
        for diff in (True, False):
            found = sides.compare(diff)
            assert bool(found.new or found.uncompared) == bool(added), (seed, found)


@pytest.mark.parametrize("side", ["base", "head"])
def test_a_log_that_is_absent_or_abridged_proves_nothing(sides, side, monkeypatch):
    sides.build("gcc -Wall -c a.c", {"a.c": UNUSED("f")}, {"a.c": SHIFT + UNUSED("f")})
    monkeypatch.setattr(log, "HEAD_BYTES", 1_000)
    monkeypatch.setattr(log, "TAIL_BYTES", 1_000)
    text = sides.log(side).read_bytes()
    sides.log(side).unlink()
    assert sides.compare().uncompared == (Uncompared(BUILD.id, side, "log-absent"),)
    with log.open_log(sides.log(side)) as kept:
        kept.write(b"x\n" * 1_000 + text + b"x\n" * 1_000)
    assert sides.compare().uncompared == (Uncompared(BUILD.id, side, "log-abridged"),)
    assert sides.compare().new == ()


def test_where_base_did_not_build_only_the_changes_own_warnings_are_new(sides):
    changes = {"a.c": UNUSED("f") + UNUSED("g")}
    sides.build("true", {"a.c": UNUSED("f")}, changes, "gcc -Wall -c a.c")
    found = sides.compare(base=replace(BUILD, status=Status.FAILED))
    assert [each.line for each in found.new] == [6]
    assert [each.is_a_doubt for each in found.uncompared] == [False]
