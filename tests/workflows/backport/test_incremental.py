import json
from pathlib import Path

import pytest
from docs_examples import blocks
from git_projects import Project

from linkmatrix.report.json import load_run

MAKEFILE = """\
FLAGS = -DLEVEL=1
install: prog
\tcp prog $(OUT)
prog: main.o sum.o idle.o
\tcc -o $@ $^
%.o: %.c
\tcc $(FLAGS) $(TRACK) -c $<
-include *.d
"""
FILES = {
    "Makefile": MAKEFILE,
    "main.c": '#include "sum.h"\nint main(void) { return sum() != 4; }\n',
    "sum.c": '#include "sum.h"\nint sum(void) { return TERM + 1 + LEVEL; }\n',
    "sum.h": "#define TERM 2\nint sum(void);\n",
    "idle.c": "int idle;\n",
}
MATRIX = """\
version: 1
axes: {mode: [plain]}
profiles: {default: {}, release: {no_cache: true}}
images: {toolchain: {ref: IMAGE}}
builds:
  prog:
    image: toolchain
    source: {git: ../project, ref: main}
    incremental: ["*.c", "*.h"]
    memory: 1g
    run: |
      test -z "$(ls -A "$OUT")"
      echo "started ${LINKMATRIX_INCREMENTAL-clean}"
      make install TRACK=-MMD
tests:
  right: {needs: [prog], memory: 1g, run: '"$OUT_PROG/prog"'}
"""
SOURCE = {"sum.c": FILES["sum.c"].replace("+ 1", "+ 5")}
HEADER = {"sum.h": FILES["sum.h"].replace("2", "7")}
FLAGS = {"Makefile": MAKEFILE.replace("=1", "=9")}
# A compiler reads this header too, so nothing shows that make misses its other use.
READ_BY_MAKE = {
    "Makefile": MAKEFILE.replace("=1", "=`sh level.sh`").replace("idle.o", "idle.o level.o"),
    "level.sh": "cat level.h",
    "level.h": "1",
    "level.c": 'int level =\n#include "level.h"\n;\n',
}
LEVEL = {"level.h": "9"}


class Scene:
    def __init__(self, project, cli):
        self.project, self._cli, self.engine = project, cli, "host"
        self.matrix = Path("matrix.yaml")

    def change(self, old, new):
        self.matrix.write_text(self.matrix.read_text().replace(old, new))

    def start_from(self, files):
        """Puts the files on main, and the branch on that."""
        self.project.commit(files)
        self.project.git("branch", "--force", "main")

    def run(self, *words):
        """The answer, and the build of the last run with its log."""
        answer = self._cli(*words, f"--engine={self.engine}", "--json")
        (build,) = (job for job in load_run(Path("reports/latest")).jobs if job.kind == "build")
        return answer, build, Path("reports/latest", build.log).read_text()

    def backport(self, *more):
        words = ("--base=main", "--head=pr", "--skip-rule=no-cherry-pick-line")
        return self.run("backport", "--repo", self.project.path, *words, *more)

    def bisect(self, *more):
        return self.run("bisect", "--repo", self.project.path, "--good=main", "--bad=pr", *more)[0]

    def clean(self):
        return self.run("run", "--source-ref=prog=pr")[1]


@pytest.fixture
def scene(tmp_path, monkeypatch, cli):
    project = Project(tmp_path / "project", FILES)
    project.git("switch", "-c", "pr")
    (tmp_path / "ci").mkdir()
    monkeypatch.chdir(tmp_path / "ci")
    monkeypatch.setenv("LINKMATRIX_STORE", str(tmp_path / "store"))
    Path("matrix.yaml").write_text(MATRIX)
    return Scene(project, cli)


@pytest.mark.parametrize("engine", ["host", "docker"])
@pytest.mark.parametrize(
    ("edit", "compiled"),
    [(SOURCE, ["sum.c"]), (HEADER, ["main.c", "sum.c"]), (FLAGS, ["idle.c", "main.c", "sum.c"])],
)
def test_the_result_equals_a_clean_builds(scene, engine, edit, compiled, request):
    if engine == "docker":
        scene.engine = engine
        scene.change("IMAGE", json.dumps(request.getfixturevalue("images").id("cuda")))
    scene.project.commit(edit)
    answer, build, log = scene.backport()
    assert answer.names("regressions") == ["right"]
    assert sorted(line.split()[-1] for line in log.splitlines() if " -c " in line) == compiled
    assert build.incremental
    assert ("started clean" in log) == (edit is FLAGS)
    assert "incrementally" in Path("reports/latest/backport.md").read_text()
    clean = scene.clean()
    assert (clean.output, clean.incremental, clean.cached) == (build.output, False, False)


@pytest.mark.parametrize(
    ("edit", "why"),
    [
        ({"new.c": ""}, "new.c is not just an edited file"),
        (SOURCE | FLAGS, "Makefile matches no `incremental` glob"),
    ],
)
def test_any_other_change_runs_the_script_from_its_beginning(scene, edit, why):
    scene.project.commit(edit)
    log = scene.backport()[2]
    assert "started clean" in log
    assert why in log


@pytest.mark.parametrize(
    ("globs", "incremental"),
    [
        ('["*.c", "!/lib/config"]', False),
        ('["*.c", "!config/"]', False),
        ('["/lib", "!probe.c"]', False),
        ('["/lib/**", "!/lib/config/**"]', False),
        ('["/lib", "!/lib/other"]', True),
        ('["!/lib/config", "probe.c"]', True),
    ],
)
def test_the_last_glob_that_names_a_file_or_its_folder_decides(scene, globs, incremental):
    scene.change('["*.c", "*.h"]', globs)
    scene.start_from({"lib/config/probe.c": "", "idle.c": '#include "lib/config/probe.c"\n'})
    scene.project.commit({"lib/config/probe.c": "int probe;"})
    assert ("started 1" in scene.backport()[2]) == incremental


def test_an_edit_reaches_a_step_that_ninja_judges_by_the_times_in_its_log(scene):
    # CMake and Meson write `restat` for every step that generates a file.
    rules = "rule embed\n  command = cp $in $out\n  restat = 1\nbuild prog: embed kernel.c\n"
    scene.change("make install TRACK=-MMD", 'ninja && install prog "$OUT"')
    scene.start_from({"build.ninja": rules, "kernel.c": "#!/bin/sh\nexit 0\n"})
    scene.project.commit({"kernel.c": "#!/bin/sh\nexit 1\n"})
    answer, build, _ = scene.backport()
    assert (build.incremental, answer.names("regressions")) == (True, ["right"])


def test_a_changed_mode_is_more_than_an_edit(scene):
    (scene.project.path / "sum.c").chmod(0o755)
    scene.project.commit(SOURCE)
    assert "sum.c is not just an edited file" in scene.backport()[2]


@pytest.mark.parametrize(
    ("step", "why"),
    [
        ("echo >> sum.c", "the build itself changes sum.c"),
        ('echo "$OUT" > config', "config names base's $SRC or $OUT"),
        ('ln -s "$SRC/sum.h" alias', "the link alias has changed"),
    ],
)
def test_a_work_tree_that_would_mislead_is_not_used(scene, step, why):
    scene.change("make install", f"{step}; make install")
    scene.project.commit(SOURCE)
    log = scene.backport()[2]
    assert "started 1" not in log
    assert why in log


@pytest.mark.parametrize("option", ["--profile=release", "--no-cache", "--no-incremental"])
def test_a_release_is_built_clean_though_an_incremental_build_is_stored(scene, option):
    scene.project.commit(SOURCE)
    assert scene.backport()[1].incremental
    _, build, log = scene.backport(option)
    assert (build.incremental, build.cached, "started clean" in log) == (False, False, True)


def test_the_mark_stays_on_a_cached_build_and_a_clean_one_is_preferred(scene):
    scene.project.commit(SOURCE)
    scene.backport()
    again = scene.backport()[1]
    assert (again.cached, again.incremental) == (True, True)
    scene.clean()
    assert not scene.backport()[1].incremental


def test_a_failed_incremental_build_is_marked_and_spoils_no_later_one(scene):
    scene.project.commit({"sum.c": "not C"})
    _, build, _ = scene.backport()
    assert (build.status, build.incremental) == ("failed", True)
    assert "built incrementally" in Path("reports/latest/backport.md").read_text()
    scene.project.commit({"sum.c": FILES["sum.c"] + "int more;\n"})
    answer, build, _ = scene.backport()
    assert (answer["verdict"], build.incremental) == ("safe", True)


def test_the_manuals_example_configures_once(scene):
    (scene.project.path / "configure").touch(0o755)
    scene.start_from(
        {"configure": "#!/bin/sh\ncat config/*\necho configuring\n", "config/probe.c": ""}
    )
    scene.matrix.write_text(blocks("guides/incremental.md", "yaml")[0])
    scene.project.commit(SOURCE)
    _, build, log = scene.backport()
    assert (build.status, build.incremental, "configuring" in log) == ("passed", True, False)
    scene.project.commit({"config/probe.c": "int probe;"})
    assert "configuring" in scene.backport()[2]


def idle(number):
    return {"idle.c": f"int idle = {number};\n"}


def test_bisect_confirms_its_answer_and_the_commit_before_with_clean_builds(scene):
    commits = [scene.project.commit(e) for e in (idle(1), idle(2), SOURCE, idle(3), idle(4))]
    answer = scene.bisect()
    assert answer["first_bad"] == commits[2]
    *searched, culprit, parent = (
        (s["sha"], s["result"], s["incremental"]) for s in answer["steps"]
    )
    assert all(incremental for *_, incremental in searched)
    assert (culprit, parent) == ((commits[2], "bad", False), (commits[1], "good", False))


def test_bisect_is_not_misled_by_a_makefile_that_misses_its_own_input(scene):
    scene.start_from(READ_BY_MAKE)
    later = {"sum.c": FILES["sum.c"] + "int more;\n"}
    commits = [scene.project.commit(edit) for edit in (idle(1), LEVEL, idle(2), later)]
    scene.run("run")
    answer = scene.bisect()
    assert answer["first_bad"] == commits[1]
    assert "starts again with clean ones" in answer.err


@pytest.mark.long
def test_bisect_confirms_the_commit_that_vouched_for_a_parent_which_never_ran(scene):
    scene.start_from(READ_BY_MAKE)
    project = scene.project
    culprit = project.commit(LEVEL)
    project.git("switch", "-c", "side")
    *_, witness = (project.commit(idle(number)) for number in (1, 2, 3))
    project.git("switch", "pr")
    project.commit({"sum.c": FILES["sum.c"] + "int more;\n"})
    project.git("merge", "--no-edit", "side")
    project.commit(idle(4))
    project.commit(idle(5))
    answer = scene.bisect()
    assert answer["first_bad"] == culprit
    assert f"confirming {witness[:12]}" in answer.err


def test_bisect_never_calls_a_commit_not_bad_on_an_incremental_build(scene):
    scene.start_from(READ_BY_MAKE)
    culprit = scene.project.commit(LEVEL)
    scene.run("run")
    assert scene.bisect()["first_bad"] == culprit
