import os
import sys
from pathlib import Path

import nox

from linkmatrix.sessions import register

register("matrix.yaml")

PYTHON = (sys.executable, "-m")


@nox.session(venv_backend="none", default=False)
def tests(session: nox.Session) -> None:
    """Lint, check types, and run the tests."""
    session.run(".ci/install-test-packages")
    session.run(*PYTHON, "ruff", "check")
    session.run(*PYTHON, "ruff", "format", "--check")
    session.run(*PYTHON, "mypy")
    session.run("lint-imports", "--no-cache")
    session.run(*PYTHON, "pytest", "-n", "2", "--dist", "loadfile", *session.posargs)


@nox.session(venv_backend="none", default=False)
def long(session: nox.Session) -> None:
    """Run the tests that are too long for every commit, such as real Open MPI builds."""
    session.run(".ci/install-test-packages", "--long")
    session.run(*PYTHON, "pytest", "-m", "long", *session.posargs)


@nox.session(venv_backend="none", default=False)
def gpu(session: nox.Session) -> None:
    """Try this machine's GPU, with a kit that `nox -s gpu -- build` made beforehand."""
    run, folder = (*PYTHON, "linkmatrix", "run"), Path("workloads/gpu")
    if session.posargs[:1] == ["build"]:
        options = session.posargs[1:]
        openmpi = ["--profile", "backport", "--where", 'mode == "dso"', "--job", "openmpi"]
        session.run(*run, *openmpi, "--export", folder / "built/exported", *options)
        session.run(*run, "-f", folder / "kit.yaml", "--export", folder / "built", *options)
        return
    if not (folder / "built/kit").is_dir():
        session.error(f"there is no {folder}/built/kit: make it with `nox -s gpu -- build`")
    # One of its tests calls linkmatrix.
    env = {"PATH": f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"}
    matrix = ("-f", folder / "acceptance.yaml", "--engine", "host")
    session.run(*run, *matrix, *session.posargs, env=env)


@nox.session(venv_backend="none", default=False)
def benchmarks(session: nox.Session) -> None:
    """Measure linkmatrix beside the tools that one would use instead."""
    session.run("benchmarks/install-peers")
    session.run(*PYTHON, "benchmarks", *session.posargs)
