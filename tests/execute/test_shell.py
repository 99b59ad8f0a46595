import os
import pty
import shlex
import subprocess
import sys

from linkmatrix.cli import main

MATRIX = """
axes: {x: [a, b]}
builds:
  low: {image: base, uses: [], run: echo from-low > $OUT/f}
  top: {image: base, needs: [low], run: 'echo left-$X > clue; echo ran-it; test $X = a'}
"""


def command(project, job):
    return [sys.executable, "-m", "linkmatrix", "shell", job, *project.words()[1:]]


def test_the_printed_command_opens_the_failed_work_tree(on_each_engine):
    on_each_engine.matrix(MATRIX)
    words = shlex.split(on_each_engine.run().said.split("shell: ")[1].splitlines()[0])
    typed = 'cat clue $OUT_LOW/f; rm clue; eval "$RUN"; exit 7'
    for _ in range(2):  # what one shell does is gone in the next
        done = subprocess.run(
            [sys.executable, "-m", *words], input=typed, capture_output=True, text=True
        )
        assert (done.returncode, done.stdout.split()) == (7, ["left-b", "from-low", "ran-it"])


def test_a_job_that_never_ran_gets_its_needs_built_and_a_terminal(in_docker):
    in_docker.matrix(MATRIX)
    ours, theirs = pty.openpty()
    words = command(in_docker, "build:top[x=a]")
    with subprocess.Popen(words, stdin=theirs, stdout=theirs, stderr=theirs) as shell:
        shown = b""
        while b":/src" not in shown:
            shown += os.read(ours, 4096)
        os.write(ours, b'[ -t 0 -a ! -e clue -a -e "$OUT_LOW/f" ]; exit\n')
        assert shell.wait(120) == 0
    os.close(ours)
    os.close(theirs)


def test_an_ambiguous_or_unknown_job_is_bad_input(project, capfd):
    project.matrix(MATRIX)
    assert [main(command(project, job)[3:]) for job in ("top", "tpo")] == [2, 2]
    said = capfd.readouterr().err
    assert "build:top[x=b]" in said
    assert "'tpo'; did you mean 'top'" in said


def test_the_shell_has_what_a_failed_build_installed_and_no_pipe_stops_it(on_each_engine):
    on_each_engine.matrix(
        "builds: {it: {image: base, run: 'echo half > $OUT/f; mkfifo p; chmod a-w . $OUT; false'}}"
    )
    assert on_each_engine.run().job("it")["status"] == "failed"
    words = command(on_each_engine, "it")
    done = subprocess.run(words, input="cat $OUT/f", capture_output=True, text=True)
    assert (done.returncode, done.stdout) == (0, "half\n")
