"""Nox sessions for a matrix."""

import logging
import os
import sys
from pathlib import Path

import nox

from linkmatrix import spec
from linkmatrix.cli import main
from linkmatrix.errors import InputError
from linkmatrix.plan import cell_condition, make_plan
from linkmatrix.plan.model import Plan
from linkmatrix.results.log import plain

__all__ = ["register"]


def register(file: str | os.PathLike[str] = "matrix.yaml") -> None:
    """Add the sessions `matrix`, `backport`, and `cell(<id>)` for each cell of the default profile.

    A matrix with a profile `nightly` gets that session too.

    The file is relative to the noxfile. Words after `--` go to the linkmatrix command.
    """
    matrix_option = ["-f", os.fspath(file)]

    @nox.session(venv_backend="none")
    def matrix(session: nox.Session) -> None:
        """Build, check and test the whole matrix, and write the reports."""
        _linkmatrix(session, "run", *matrix_option)

    @nox.session(venv_backend="none", default=False)
    def backport(session: nox.Session) -> None:
        """Say whether a branch is safe to merge."""
        profile = ["--profile", "backport"] if "backport" in profiles else []
        _linkmatrix(session, "backport", *matrix_option, *profile)

    def nightly(session: nox.Session) -> None:
        """Run the profile `nightly`."""
        _linkmatrix(session, "run", *matrix_option, "--profile", "nightly")

    profiles: list[str] = []
    try:
        loaded = spec.load(Path(file))
        profiles += loaded.profiles
        _register_cells(make_plan(loaded), matrix_option)
    except InputError as error:
        # The noxfile's other sessions must go on working. `matrix` fails with this when it is run.
        print(plain(f"linkmatrix: {error}"), file=sys.stderr)
    if "nightly" in profiles:
        nox.session(venv_backend="none", default=False)(nightly)


def _register_cells(plan: Plan, matrix_option: list[str]) -> None:
    choices = [
        nox.param(
            cell_condition(plan, cell),
            id=cell.id,
            tags=[*cell.values.values(), *(f"{k}={v}" for k, v in cell.values.items())],
        )
        for cell in plan.cells
    ]

    def cell(session: nox.Session, condition: str) -> None:
        _linkmatrix(session, "run", *matrix_option, "--where", condition)

    if choices:
        nox.session(venv_backend="none", default=False)(nox.parametrize("condition", choices)(cell))


def _linkmatrix(session: nox.Session, *words: str) -> None:
    # In this process: nox gives an interrupted child too little time to write its reports.
    logging.disable(logging.INFO)  # nox would print each library's debug lines
    try:
        status = main([*words, *session.posargs])
    finally:
        logging.disable(logging.NOTSET)
    if status == 130:
        raise KeyboardInterrupt
    if status:
        session.error(f"linkmatrix {words[0]} ended with status {status}")
