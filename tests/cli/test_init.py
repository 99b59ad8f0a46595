"""`init` in a folder that holds a project, and the workflows that it writes."""

import os
import subprocess
import sys
from pathlib import Path

import pytest
import yaml

from linkmatrix.cli import main

MAIN = '#include <stdio.h>\nint answer(void);\nint main(void) { printf("%d\\n", answer()); }\n'
LIBRARY = "int answer(void) { return 42; }\n"
CMAKE = """
    cmake_minimum_required(VERSION 3.21)
    project(app C)
    add_library(matrix SHARED matrix.c)
    add_executable(app main.c)
    target_link_libraries(app matrix)
"""
CONFIGURE = """
    AC_INIT([app], [1])
    AM_INIT_AUTOMAKE([foreign no-dependencies])
    AC_PROG_CC
    AC_CONFIG_FILES([Makefile])
    AC_OUTPUT
"""
AUTOMAKE = "bin_PROGRAMS = app\napp_SOURCES = main.c matrix.c\n"
MAKE = "app: main.c matrix.c\n\t$(CC) -o $@ $^\n"
PYPROJECT = """
    [build-system]
    requires = ["hatchling>=1.25", "tomli; python_version < '3.11'"]
    build-backend = "hatchling.build"
    [project]
    name = "app"
    version = "1"
"""


def drafted(project, files, *options):
    for name, text in {"main.c": MAIN, "matrix.c": LIBRARY, **files}.items():
        project.write(name, text)
    assert main(["init", *options]) == 0
    text = (project.folder / "matrix.yaml").read_text()
    assert len(text.splitlines()) <= 30
    assert not list(project.folder.rglob("Dockerfile"))
    return yaml.safe_load(text)


def tried(project, script):
    """What the script prints in the build's output."""
    with (project.folder / "matrix.yaml").open("a") as matrix:
        matrix.write(f"tests: {{it: {{needs: app, run: 'cd $OUT_APP; {script}'}}}}\n")
    ran = project.run()
    assert ran.status == 0, ran.said
    return project.log(ran.job("it"))


@pytest.mark.parametrize(
    ("files", "program"),
    [
        ({"CMakeLists.txt": CMAKE + "    install(TARGETS app matrix)\n"}, "bin/app"),
        ({"CMakeLists.txt": CMAKE, "out/CMakeCache.txt": "stale"}, "app"),
        pytest.param(
            {"configure.ac": CONFIGURE, "Makefile.am": AUTOMAKE}, "bin/app", marks=pytest.mark.long
        ),
        ({"Makefile": MAKE + "install: app\n\tinstall -D app $(PREFIX)/bin/app\n"}, "bin/app"),
        ({"Makefile": MAKE + "install: app\n\tfalse /usr/local/bin\n"}, "app"),
    ],
    ids=["cmake", "cmake-no-install", "autotools", "make", "make-fixed-install"],
)
def test_the_matrix_builds_the_project_and_its_program_runs(project, files, program):
    drafted(project, files)
    assert tried(project, f"./{program}") == "42\n"


def test_a_python_project_gives_its_wheel(project, monkeypatch):
    monkeypatch.setenv("PATH", f"{Path(sys.executable).parent}:{os.environ['PATH']}")
    files = {"pyproject.toml": PYPROJECT, "app.py": "", "Makefile": "lint:\n\tfalse\n"}
    packages = drafted(project, files)["images"]["tools"]["packages"]
    assert ("python3-hatchling" in packages, "python3-tomli" in packages) == (True, False)
    assert "app.py" in tried(project, "python3 -m zipfile -l app-1-*.whl")


def test_packages_follow_from_the_sources_but_not_from_the_projects_own_headers(project):
    files = {
        "CMakeLists.txt": "\ufeffproject(app LANGUAGES C CUDA)\r\n",
        "src/net.cu": '#include <infiniband/verbs.h>\r\n # include "zlib.h"\r\n',
        "vendor/zlib.h": "",
        "src/ring.F90": "USE mpi_f08\n",
        ".venv/extra.c": "#include <hwloc.h>\n",
    }
    tools = drafted(project, files)["images"]["tools"]
    usual = {"cmake", "g++", "gcc", "libc6-dev", "make", "pkgconf"}
    assert {*tools["packages"]} - usual == {"gfortran", "libibverbs-dev", "libopenmpi-dev"}
    assert tools["toolchains"] == ["cuda=12.9"]
    assert main(["plan"]) == 0


@pytest.mark.parametrize(
    ("files", "options", "command"),
    [
        ({"CMakeLists.txt": "", "Makefile": ""}, [], "cmake -S"),
        ({"CMakeLists.txt": "", "Makefile": ""}, ["--build-system", "make"], "make -j"),
        ({"Makefile": "", "pyproject.toml": "[tool.ruff]"}, [], "make -j"),
        (
            {"CMakeLists.txt": "", "pyproject.toml": PYPROJECT.replace("hatchling", "cmake")},
            [],
            "python3 -m pip",
        ),
    ],
)
def test_of_several_build_systems_it_takes_the_likeliest(project, files, options, command):
    assert drafted(project, files, *options)["builds"]["app"]["run"].startswith(command)


def test_it_names_the_other_build_system_and_overwrites_nothing(project, capfd):
    drafted(project, {"CMakeLists.txt": "", "configure": ""})
    assert "--build-system autotools" in capfd.readouterr().out
    project.write("matrix.yaml", "mine")
    assert main(["init"]) == main(["init", "--ci", "github", "--build-system", "cmake"]) == 2
    assert (project.folder / "matrix.yaml").read_text() == "mine"
    assert not (project.folder / ".github").exists()


def test_a_template_is_written_even_beside_a_project(project):
    project.write("Makefile", MAKE)
    assert main(["init", "--template", "c"]) == 0
    assert "{dir: hello}" in (project.folder / "matrix.yaml").read_text()


def test_a_build_system_that_the_folder_lacks_or_a_broken_file_is_bad_input(project, capfd):
    project.write("pyproject.toml", "[project")
    assert main(["init", "--build-system", "cmake"]) == main(["init"]) == 2
    said = capfd.readouterr().err
    assert "cmake needs CMakeLists.txt" in said
    assert "pyproject.toml is not valid TOML" in said


def run_commands(project, commands, installed):
    """With an installer that only notes what it was given, and jobs on the host."""
    env = {
        "PATH": f"{Path(sys.executable).parent}:{os.environ['PATH']}",
        "LINKMATRIX_FROM": "a wheel",
        "GITHUB_STEP_SUMMARY": "../summary",
    }
    script = "\n".join(commands).replace("linkmatrix run", "linkmatrix run --engine host")
    script = script.replace("exec timeout", "timeout")  # the steps share one shell here
    script = script.replace("linkmatrix gc", "linkmatrix gc --dry-run")
    script = script.replace(installed, "echo >../installed").replace(".venv/bin/", "")
    subprocess.run(["bash", "-ec", script], env=os.environ | env, check=True)
    assert (project.folder.parent / "installed").read_text() == "a wheel\n"
    assert (project.folder / "linkmatrix-report/index.html").is_file()


def test_the_github_workflow_is_valid_and_its_commands_run(project):
    drafted(project, {"Makefile": MAKE}, "--ci", "github")
    file = project.folder / ".github/workflows/linkmatrix.yml"
    subprocess.run(["actionlint", file], check=True)
    steps = yaml.safe_load(file.read_text())["jobs"]["matrix"]["steps"]
    run_commands(project, [step["run"] for step in steps if "run" in step], "pipx install")
    assert "## Passed" in (project.folder.parent / "summary").read_text()
    (restored, saved) = (step["with"] for step in steps if "/cache/" in step.get("uses", ""))
    assert (project.folder / "linkmatrix-report/history.sqlite").is_file()
    assert restored["path"] == saved["path"]
    assert (project.folder / saved["path"].split()[-1]).is_file()


def test_the_gitlab_job_joins_a_matrix_and_a_pipeline_that_are_there(project, capfd):
    drafted(project, {"Makefile": MAKE, ".gitlab-ci.yml": "mine"})
    assert main(["init", "--ci", "gitlab"]) == 0
    assert "- local: .gitlab/linkmatrix.yml" in capfd.readouterr().out
    assert (project.folder / ".gitlab-ci.yml").read_text() == "mine"
    job = yaml.safe_load((project.folder / ".gitlab/linkmatrix.yml").read_text())["linkmatrix"]
    commands = [line for line in job["script"] + job["after_script"] if "-m venv" not in line]
    run_commands(project, commands, ".venv/bin/pip install")
    assert (project.folder / job["artifacts"]["reports"]["junit"]).is_file()
    assert (project.folder / job["cache"][-1]["paths"][0]).is_file()
