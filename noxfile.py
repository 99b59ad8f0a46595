import os
import shlex
import sys
from pathlib import Path

import nox

from linkmatrix.sessions import call_linkmatrix, register

register("matrix.yaml")

PYTHON = (sys.executable, "-m")
GPU = "workloads/gpu"


@nox.session(venv_backend="none", default=False)
def tests(session: nox.Session) -> None:
    """Lint, check types, and run the tests."""
    session.run(".ci/install-test-packages")
    session.run(*PYTHON, "ruff", "check")
    session.run(*PYTHON, "ruff", "format", "--check")
    session.run(*PYTHON, "mypy")
    session.run("lint-imports", "--no-cache")
    session.run(*PYTHON, "pytest", "-n", "3", "--dist", "loadfile", *session.posargs)


@nox.session(venv_backend="none", default=False)
def long(session: nox.Session) -> None:
    """Run the tests that are too long for every commit, such as real Open MPI builds."""
    session.run(".ci/install-test-packages", "--long")
    session.run(*PYTHON, "pytest", "-m", "long", *session.posargs)


@nox.session(venv_backend="none", default=False)
def gpu(session: nox.Session) -> None:
    """Try this machine's GPU, with a kit that `nox -s gpu -- build` made beforehand."""
    if session.posargs[:1] == ["build"]:
        run = ["run", *session.posargs[1:]]
        openmpi = ["--profile", "backport", "--where", 'mode == "dso"', "--job", "openmpi"]
        call_linkmatrix(session, *run, *openmpi, "--export", f"{GPU}/built/exported")
        call_linkmatrix(session, *run, "-f", f"{GPU}/kit.yaml", "--export", f"{GPU}/built")
        return
    if not Path(GPU, "built/kit").is_dir():
        session.error(f"there is no {GPU}/built/kit: make it with `nox -s gpu -- build`")
    # One of its tests calls this Python, which as a site's module may need its LD_LIBRARY_PATH.
    python = Path(session.create_tmp(), "python3").absolute()
    libraries = f"LD_LIBRARY_PATH={os.environ.get('LD_LIBRARY_PATH', '')}"
    python.write_text(f'#!/bin/sh\nexec env {shlex.join([libraries, sys.executable])} "$@"\n')
    python.chmod(0o755)
    os.environ["PATH"] = f"{python.parent}{os.pathsep}{os.environ['PATH']}"
    matrix = ["-f", f"{GPU}/acceptance.yaml", "--engine", "host"]
    call_linkmatrix(session, "run", *matrix, *session.posargs)


@nox.session(venv_backend="none", default=False)
def benchmarks(session: nox.Session) -> None:
    """Measure linkmatrix beside the tools that one would use instead."""
    session.run("benchmarks/install-peers")
    session.run(*PYTHON, "benchmarks", *session.posargs)
