"""The manual's line for each shell, and then Tab pressed in that shell on a terminal."""

import os
import pty
import select
import subprocess
import sys
from pathlib import Path

import pytest
from daemons import wait_for
from docs_examples import blocks

# Each gets a stand-in for the command, which writes down the line as the shell completed it.
RECORDER = 'linkmatrix() { echo "$*" >> lines; }'
SHELLS = {
    "bash": (["bash", "--norc", "-i"], "", RECORDER),
    "zsh": (["zsh", "-f", "-i"], "autoload -U compinit; compinit -u -D", RECORDER),
    "fish": (["fish", "-i"], "", 'function linkmatrix; echo "$argv" >> lines; end'),
}
COMPLETED = {
    "repr\t": "reproduce",
    "run --eng\tapp\t": "run --engine apptainer",
    "plan -f nig\t": "plan -f nightly.yaml",
    "run --store ni\t": "run --store nimble",
    "backport --commits\t": "backport --commits-only",
    "inspect nig\t": "inspect nightly.yaml",
    "init --template cm\t": "init --template cmake-cuda",
}


@pytest.mark.parametrize("shell", SHELLS)
def test_tab_completes_commands_options_choices_and_paths(shell, tmp_path):
    command, before, recorder = SHELLS[shell]
    (line,) = blocks("getting-started.md", shell)
    (tmp_path / "start").write_text(f"{before}\n{line}\n{recorder}\n")
    (tmp_path / "nightly.yaml").touch()
    (tmp_path / "nimble").mkdir()
    # Or fish starts to make completions of every manual page, in the background.
    (tmp_path / ".local/share/fish/generated_completions").mkdir(parents=True)
    (lines := tmp_path / "lines").touch()
    path = f"{Path(sys.executable).parent}:{os.environ['PATH']}"
    env = {"PATH": path, "HOME": str(tmp_path), "TERM": "dumb"}
    ours, theirs = pty.openpty()
    streams = dict.fromkeys(("stdin", "stdout", "stderr"), theirs)

    def enter(keys):
        count = len(lines.read_text().splitlines())
        os.write(ours, f"{keys}\n".encode())

        def recorded():
            assert process.poll() is None, f"{shell} has ended, or is not installed"
            while select.select([ours], [], [], 0)[0]:
                os.read(ours, 4096)
            return lines.read_text().splitlines()[count:]

        return wait_for(recorded, f"{shell} to run {keys!r}", seconds=60)[0].rstrip("/")

    with subprocess.Popen(["setsid", "-c", *command], cwd=tmp_path, env=env, **streams) as process:
        try:
            assert enter("source ./start; linkmatrix ready") == "ready"
            assert {keys: enter(f"linkmatrix {keys}") for keys in COMPLETED} == COMPLETED
        finally:
            process.kill()
            os.close(ours)
            os.close(theirs)
