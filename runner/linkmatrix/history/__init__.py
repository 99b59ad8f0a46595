"""Runs accumulate in a SQLite file, so that a report can say since when."""

from dataclasses import replace
from pathlib import Path

from linkmatrix.errors import InputError
from linkmatrix.history.database import opened
from linkmatrix.history.entries import entries_of
from linkmatrix.history.past import job_history
from linkmatrix.results.model import Run

FILE_NAME = "history.sqlite"


def record(run: Run, path: Path) -> Run:
    """Adds the run to the file, and gives it back with its history. A shard is left to its merge.

    A file that cannot be used becomes a note: the run's own results do not depend on it.
    """
    if run.shard:
        return run
    try:
        with opened(path) as database:
            entries = entries_of(run)
            number = database.add(run, entries)
            jobs = tuple(
                replace(job, history=job_history(job, database.entries_until(number, entry)))
                for job, entry in zip(run.jobs, entries, strict=True)
            )
            return replace(run, jobs=jobs, earlier_runs=database.runs_before(number))
    except InputError as error:
        note = f"This run was not recorded, and shows no history: {error}"
        return replace(run, notes=(*run.notes, note))
