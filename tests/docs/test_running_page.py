"""The examples of the pages on running and reproducing, as a user would type them."""

import os
import subprocess
import sys
from pathlib import Path

from docs_examples import blocks


def test_the_examples_run_in_an_empty_folder(project):
    env = {**os.environ, "PATH": f"{Path(sys.executable).parent}:{os.environ['PATH']}"}
    for script in [*blocks("reference/running.md", "sh"), *blocks("guides/reproducing.md", "sh")]:
        done = subprocess.run(["bash", "-ec", script], env=env, capture_output=True, text=True)
        assert done.returncode == 0, done.stdout + done.stderr
    assert blocks("reference/running.md", "python") == [(project.folder / "noxfile.py").read_text()]
