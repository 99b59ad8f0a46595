import sys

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
def benchmarks(session: nox.Session) -> None:
    """Measure linkmatrix beside the tools that one would use instead."""
    session.run("benchmarks/install-peers")
    session.run(*PYTHON, "benchmarks", *session.posargs)
