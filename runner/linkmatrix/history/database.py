"""The history's file. Its tables are a stored format: a change needs a new FORMAT."""

import hashlib
import json
import sqlite3
from collections import Counter
from collections.abc import Iterator
from contextlib import closing, contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

from linkmatrix.dependencies import closure
from linkmatrix.errors import InputError
from linkmatrix.results.metrics import medians
from linkmatrix.results.model import JobResult, Moment, Run

FORMAT = 1
APPLICATION_ID = int.from_bytes(b"lmtx")
WAIT_SECONDS = 120.0

_TABLES = (
    """CREATE TABLE runs (
        number INTEGER PRIMARY KEY, id TEXT NOT NULL, started TEXT NOT NULL,
        status TEXT NOT NULL, context TEXT NOT NULL, digest TEXT NOT NULL UNIQUE)""",
    """CREATE TABLE jobs (
        number INTEGER PRIMARY KEY, identity TEXT NOT NULL UNIQUE,
        has_variants INTEGER NOT NULL)""",
    # `started` is repeated here so that the key gives a job's results in order, with no sorting.
    """CREATE TABLE results (
        job INTEGER NOT NULL REFERENCES jobs, started TEXT NOT NULL,
        run INTEGER NOT NULL REFERENCES runs, variant TEXT NOT NULL, status TEXT NOT NULL,
        flaky INTEGER NOT NULL, commits TEXT NOT NULL, hardware TEXT NOT NULL,
        metrics TEXT NOT NULL, PRIMARY KEY (job, started, run, variant)) WITHOUT ROWID""",
)
_REMEDY = "It was left as it is; restore it, move it away, or name another file with --history."


class Row(NamedTuple):
    """One job's result in one run. Its JSON is decoded on demand, which most rows never see."""

    run: str
    started: str
    status: str
    flaky: int
    commits: str
    hardware: str
    metrics: str

    def moment(self) -> Moment:
        return Moment(self.run, self.started, dict(json.loads(self.commits)))

    def measured(self) -> dict[tuple[str, str], dict[float | None, float]]:
        """By name and unit, then by x."""
        return {(name, unit): dict(points) for name, unit, points in json.loads(self.metrics)}


@dataclass(frozen=True)
class Database:
    connection: sqlite3.Connection

    def add(self, run: Run) -> int:
        """Gives the run's number. Shards that are merged twice are still one run."""
        execute = self.connection.execute
        digest = _digest(run)
        if known := execute("SELECT number FROM runs WHERE digest = ?", [digest]).fetchone():
            execute("UPDATE runs SET id = ? WHERE number = ?", [run.id, known[0]])
            return int(known[0])
        facts = [run.id, run.started, run.status.value, json.dumps(dict(run.context)), digest]
        number = execute("INSERT INTO runs VALUES (NULL, ?, ?, ?, ?, ?)", facts).lastrowid
        identities = Counter(_identity(job) for job in run.jobs)
        self.connection.executemany(
            """INSERT INTO jobs VALUES (NULL, ?, ?) ON CONFLICT (identity)
            DO UPDATE SET has_variants = has_variants OR excluded.has_variants""",
            [(identity, count > 1) for identity, count in identities.items()],
        )
        self.connection.executemany(
            """INSERT OR IGNORE INTO results
            SELECT number, ?, ?, ?, ?, ?, ?, ?, ? FROM jobs WHERE identity = ?""",
            [(run.started, number, *_columns(job, needs)) for job, needs in _with_needs(run)],
        )
        return int(number or 0)

    def runs_before(self, number: int) -> int:
        query = """SELECT count(*) FROM runs
            WHERE (started, number) < (SELECT started, number FROM runs WHERE number = ?)"""
        return int(self.connection.execute(query, [number]).fetchone()[0])

    def rows_until(self, run: Run, number: int) -> Iterator[tuple[JobResult, Iterator[Row]]]:
        """For each job, where it passed or failed in this run and those before, newest first."""
        query = """SELECT runs.id, runs.started, results.status, flaky, commits, hardware, metrics
            FROM jobs JOIN results ON job = jobs.number JOIN runs ON run = runs.number
            WHERE identity = ? AND (variant = ? OR NOT has_variants)
                AND results.status IN ('passed', 'failed') AND (results.started, run) <= (?, ?)
            ORDER BY results.started DESC, run DESC"""
        for job, needs in _with_needs(run):
            values = [_identity(job), _variant(job, needs), run.started, number]
            yield job, map(Row._make, self.connection.execute(query, values))


@contextmanager
def opened(path: Path) -> Iterator[Database]:
    """One transaction, for which other runs wait. After any fault the file is as it was."""
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        # An absolute path, since SQLite gives names such as :memory: a meaning.
        connection = sqlite3.connect(path.absolute(), WAIT_SECONDS, isolation_level=None)
        with closing(connection):
            connection.execute("BEGIN IMMEDIATE")
            _prepare(connection, path)
            yield Database(connection)
            connection.execute("COMMIT")
    except OSError as error:
        raise InputError(f"{path} cannot be written: {error.strerror}.") from error
    except sqlite3.OperationalError as error:
        raise InputError(f"{path} cannot be used: {error}.") from error
    except (sqlite3.Error, ValueError, TypeError) as error:
        raise InputError(f"{path} is damaged: {error}. {_REMEDY}") from error


def _prepare(connection: sqlite3.Connection, path: Path) -> None:
    def ask(query: str) -> int | str:
        answer: int | str = connection.execute(query).fetchone()[0]
        return answer

    owner = ask("PRAGMA application_id")
    version = int(ask("PRAGMA user_version"))
    if not owner and not ask("SELECT count(*) FROM sqlite_master"):
        marks = (f"PRAGMA application_id = {APPLICATION_ID}", f"PRAGMA user_version = {FORMAT}")
        for statement in (*_TABLES, *marks):
            connection.execute(statement)
    elif owner != APPLICATION_ID:
        raise InputError(f"{path} is another program's database. {_REMEDY}")
    elif version > FORMAT:
        raise InputError(f"{path} has format {version}, which needs a newer linkmatrix.")
    elif (verdict := ask("PRAGMA quick_check(1)")) != "ok":  # writing would spread the damage
        raise sqlite3.DatabaseError(str(verdict).splitlines()[-1])


def _digest(run: Run) -> str:
    facts = [run.started, run.seconds, [(job.id, job.status, job.seconds) for job in run.jobs]]
    return hashlib.sha256(json.dumps(facts).encode()).hexdigest()


def _with_needs(run: Run) -> Iterator[tuple[JobResult, list[JobResult]]]:
    """Each job with its direct and indirect needs."""
    jobs = {job.id: job for job in run.jobs}

    def known_needs(job_id: str) -> list[str]:
        return [need for need in jobs[job_id].needs if need in jobs]

    for job in run.jobs:
        yield job, [jobs[need] for need in closure(known_needs(job.id), known_needs)]


def _identity(job: JobResult) -> str:
    """It finds the job again in a run where its id differs."""
    return json.dumps([job.kind, job.name, dict(job.values)], sort_keys=True)


def _variant(job: JobResult, needs: list[JobResult]) -> str:
    """It tells apart the jobs of one run that have the same identity."""
    return json.dumps([sorted(need.name for need in needs), sorted(job.requires)])


def _columns(job: JobResult, needs: list[JobResult]) -> list[object]:
    """Those of `results` from `variant` on, and then the job's identity."""
    commits = {each.name: each.commit for each in [*needs, job] if each.commit}
    hardware = ", ".join(filter(None, (job.cpu, job.gpu, job.driver and f"driver {job.driver}")))
    points = {(metric.name, metric.unit): list(medians(metric).items()) for metric in job.metrics}
    metrics = [[name, unit, values] for (name, unit), values in points.items()]
    result = [job.status.value, job.flaky, json.dumps(commits), hardware, json.dumps(metrics)]
    return [_variant(job, needs), *result, _identity(job)]
