"""With no container, a build runs again when a file of the machine that it may use has changed."""

import json
import os
import subprocess

import pytest

from linkmatrix.cli import main

MAKEFILE = "include make.inc\nall:\n\t$(ROOT)/a/b/real"
FROM_PTH = "cd @/bin; cd ..; $(tail -1 lib/*/*/*.pth)/v/real.py"
# What lies on the machine, the build, and the file that is then edited. @ is the machine's folder.
CASES = {
    "on PATH": ({}, "run: tool", "bin/tool"),
    "run by another": ({"bin/outer": "tool"}, "run: outer", "bin/tool"),
    "behind a link": ({"bin/tool": "->@/far/real"}, "run: tool", "far/real"),
    "behind a wrapper": ({"bin/tool": "exec @/far/real"}, "run: tool", "far/real"),
    "beside a wrapper": (
        {"bin/tool": 'exec "$(dirname "$0")/../far/real"'},
        "run: tool",
        "far/real",
    ),
    "below a wrapper's root": ({"bin/tool": "R=@/far\n$R/a/real"}, "run: tool", "far/a/real"),
    "a helper": ({"bin/tool": "cd @/bin; cd ..; lib/a/real"}, "run: tool", "lib/a/real"),
    "by its path": ({}, "run: '@/far/real'", "far/real"),
    "with a space": ({}, """run: '"@/f r/real"'""", "f r/real"),
    "by a wildcard": ({}, "run: 'v=1; @/far-$v/real'", "far-1/real"),
    "in env": ({}, "run: $CC, env: {CC: '@/far/real -x'}", "far/real"),
    "a folder in env": ({}, "run: $SDK/a/b/real, env: {SDK: '@/far'}", "far/a/b/real"),
    "after an option": ({}, "run: 'f=-I@/far; . ${f#-I}/a/real'", "far/a/real"),
    "quoted after an option": ({}, """run: 'f=-I"@/far"; ${f#-I}/a/real'""", "far/a/real"),
    "after a > in a text": ({}, """run: "echo '<a.h>' && @/far/real 'x'" """, "far/real"),
    "in the source": (
        {"../project/code/Makefile": "all:\n\t@/far/real\n"},
        "run: make, source: {dir: code}",
        "far/real",
    ),
    "below a folder in any text of the source": (
        {"../project/code/make.inc": "ROOT = @/far", "../project/code/Makefile": MAKEFILE},
        "run: make, source: {dir: code}",
        "far/a/b/real",
    ),
    "behind a file that the source includes": (
        {
            "etc/flags": "ROOT = @/far",
            "../project/code/make.inc": "include @/etc/flags",
            "../project/code/Makefile": MAKEFILE,
        },
        "run: make, source: {dir: code}",
        "far/a/b/real",
    ),
    "behind a .pc file": (
        {"pc/v.pc": "prefix=@/far"},
        "run: '. $PKG_CONFIG_PATH/v.pc; $prefix/a/real', env: {PKG_CONFIG_PATH: '@/pc'}",
        "far/a/real",
    ),
    "behind a .pth file": (
        {"lib/python3.11/site-packages/v.pth": "@/far", "bin/tool": FROM_PTH},
        "run: tool",
        "far/v/real.py",
    ),
    "an editable install that another runs": (
        {"lib/python3.11/site-packages/__editable__.v.pth": "@/far", "bin/tool": FROM_PTH},
        "run: 't=too; ${t}l'",
        "far/v/real.py",
    ),
}


@pytest.fixture
def machine(project, monkeypatch):
    folder = project.folder.parent / "machine"
    monkeypatch.setenv("PATH", f"{folder}/first:{folder}/bin:/usr/bin:/bin")

    def install(name, text):
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        text = text.replace("@", str(folder))
        if text.startswith("->"):
            (folder / name).symlink_to(text[2:])
        else:
            (folder / name).write_text(f"#!/bin/sh\n{text}\n")
            (folder / name).chmod(0o755)
        return folder / name

    install.folder = folder
    return install


@pytest.fixture
def why(project, capfd):
    def ask():
        capfd.readouterr()
        assert main(["plan", "--explain", *project.words("--json")[1:]]) == 0
        return json.loads(capfd.readouterr().out)["jobs"][0]["why"]

    return ask


@pytest.mark.parametrize("case", CASES)
def test_an_edit_that_keeps_size_and_mtime_is_noticed(project, machine, case):
    files, build, edited = CASES[case]
    before = machine(edited, "exit 0").stat()
    for name, text in files.items():
        machine(name, text)
    project.matrix(f"builds: {{it: {{{build.replace('@', str(machine.folder))}}}}}")
    assert project.run().status == 0
    os.utime(machine(edited, "exit 1"), ns=(before.st_atime_ns, before.st_mtime_ns))
    assert project.run().status == 1


def test_a_tool_that_shadows_another_is_noticed_and_named(project, machine, why):
    machine("bin/tool", "exit 0")
    project.matrix("builds: {it: {run: tool}}")
    assert [project.run().built, project.run().built] == [["it"], []]
    new = machine("first/tool", "exit 1")
    assert why().startswith("files of this host changed (")
    assert str(new) in why()
    assert project.run().status == 1


def test_a_system_header_is_noticed_and_named(project, machine, why, monkeypatch):
    header = machine("system/sys/a.h", "")
    monkeypatch.setattr("linkmatrix.engines.host.inputs.SYSTEM_TREES", [str(header.parents[1])])
    project.matrix("builds: {it: {run: 'true'}}")
    project.run()
    header.write_text("other")
    assert why() == f"files of this host changed ({header})"


def test_a_library_on_a_tools_run_path_is_noticed(project, machine):
    def compile_to(name, code, *options):
        file = machine(name, "")
        subprocess.run(["gcc", "-xc", "-", "-o", file, *options], input=code, text=True, check=True)

    far = machine.folder / "far"
    compile_to("far/libf.so", "int f(void) { return 0; }", "-shared")
    code = "int f(void); int main(void) { return f(); }"
    compile_to("bin/tool", code, f"-L{far}", "-lf", f"-Wl,-rpath,{far}")
    project.matrix("builds: {it: {run: tool}}")
    assert project.run().status == 0
    compile_to("far/libf.so", "int f(void) { return 1; }", "-shared")
    assert project.run().status == 1


def test_explain_names_a_variable_and_not_its_value(project, machine, why):
    machine("far/a.h", "")
    project.matrix(f"builds: {{it: {{run: 'true', env: {{SDK: {machine.folder}/far}}}}}}")
    project.run()
    machine("far/a.h", "other")
    assert why() == "files of this host changed ($SDK/a.h)"


def test_what_a_build_writes_and_the_reports_are_no_inputs(project, machine):
    count = machine("far/count", "")
    project.store = project.folder / "store"
    project.matrix(f"""
        builds:
          it:
            env: {{COUNT: {count}}}
            run: |
              echo >> {count}; echo >> "$COUNT"; mkdir "$OUT"/etc
              ls {project.folder} /tmp /proc/self/ /dev/null
        """)
    assert [project.run().built, project.run().built] == [["it"], []]


def test_a_folder_too_large_to_compare_counts_as_changed(project, machine, why, monkeypatch):
    monkeypatch.setattr("linkmatrix.engines.host.stamps.MOST_FILES", 0)
    project.matrix("builds: {it: {run: 'true'}}")
    assert [project.run().built, project.run().built] == [["it"], ["it"]]
    assert "too many files to compare" in why()
