"""Nox sessions for a matrix."""

import logging
import os
import sys
from itertools import takewhile
from pathlib import Path

import nox

from linkmatrix.cli import claim_for, main
from linkmatrix.errors import InputError
from linkmatrix.plan.model import Plan
from linkmatrix.plan.planner import make_plan
from linkmatrix.plan.select import cell_condition
from linkmatrix.spec.matrix import load
from linkmatrix.text import plain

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
        call_linkmatrix(session, "run", *matrix_option, *session.posargs)

    @nox.session(venv_backend="none", default=False)
    def backport(session: nox.Session) -> None:
        """Say whether a branch is safe to merge."""
        profile = ["--profile", "backport"] if "backport" in profiles else []
        call_linkmatrix(session, "backport", *matrix_option, *profile, *session.posargs)

    def nightly(session: nox.Session) -> None:
        """Run the profile `nightly`."""
        call_linkmatrix(session, "run", *matrix_option, "--profile", "nightly", *session.posargs)

    profiles: list[str] = []
    plan = None
    try:
        loaded = load(Path(file))
        profiles += loaded.profiles
        plan = make_plan(loaded)
        _register_cells(plan, matrix_option)
    except InputError as error:
        # The noxfile's other sessions must go on working. `matrix` fails with this when it is run.
        print(plain(f"linkmatrix: {error}"), file=sys.stderr)
    if "nightly" in profiles:
        nox.session(venv_backend="none", default=False)(nightly)
    options = list(takewhile(lambda word: word != "--", sys.argv[1:]))
    if _asks_for_a_missing_session(options, plan):
        # nox itself refuses this run, so no command will withdraw the older reports.
        after_dashes = sys.argv[len(options) + 2 :]
        with claim_for(["run", *after_dashes]):
            pass


def _asks_for_a_missing_session(options: list[str], plan: Plan | None) -> bool:
    """A cell that the matrix lacks; or, with no plan, any session that would have come from it."""
    if {"-l", "--list", "--list-sessions"}.intersection(options):
        return False
    names = [word.removeprefix("--session=").removeprefix("--sessions=") for word in options]
    names.append(os.environ.get("NOXSESSION", ""))
    cells = {name for name in names if name.startswith("cell(")}
    if plan is not None:
        return not cells.issubset(f"cell({cell.id})" for cell in plan.cells)
    choices = {"cell", "nightly", "-t", "--tags", "-k", "--keywords"}
    return bool(cells) or any(name.partition("=")[0] in choices for name in names)


def _register_cells(plan: Plan, matrix_option: list[str]) -> None:
    choices = []
    for each in plan.cells:
        tags = list(each.values.values())
        tags += [f"{name}={value}" for name, value in each.values.items()]
        choices.append(nox.param(cell_condition(plan, each), id=each.id, tags=tags))

    def cell(session: nox.Session, condition: str) -> None:
        call_linkmatrix(session, "run", *matrix_option, "--where", condition, *session.posargs)

    if choices:
        nox.session(venv_backend="none", default=False)(nox.parametrize("condition", choices)(cell))


def call_linkmatrix(session: nox.Session, *words: str) -> None:
    # In this process: nox gives an interrupted child too little time to write its reports.
    logging.disable(logging.INFO)  # nox would print each library's debug lines
    try:
        status = main(list(words))
    finally:
        logging.disable(logging.NOTSET)
    if status == 130:
        raise KeyboardInterrupt
    if status:
        session.error(f"linkmatrix {words[0]} ended with status {status}")
