"""The history's file. Its tables are a stored format: a change needs a new FORMAT.

What the history keeps of one job in one run.
"""

import hashlib
import json
import sqlite3
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from contextlib import closing, contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

from linkmatrix.dependencies import closure
from linkmatrix.errors import InputError
from linkmatrix.results.metrics import medians
from linkmatrix.results.model import JobResult, Moment, Run, Status

Measured = Mapping[tuple[str, str], Mapping[float | None, float]]  # by name and unit, then x


@dataclass(frozen=True, slots=True)
class HistoryRecord:
    job: str  # its kind, name and values, which outlast its id
    variant: str  # tells apart the jobs of one run that agree in all three
    moment: Moment
    status: Status
    flaky: bool
    hardware: str
    metrics: Measured


class Row(NamedTuple):
    """An entry as it comes from the file. Of most, nobody asks for what would need decoding."""

    run: str
    started: str
    status: str
    flaky: int
    commits: str
    hardware: str
    metrics: str

    def moment(self) -> Moment:
        return Moment(self.run, self.started, dict(json.loads(self.commits)))

    def measured(self) -> Measured:
        return {(name, unit): dict(points) for name, unit, points in json.loads(self.metrics)}


def entries_of(run: Run) -> list[HistoryRecord]:
    jobs = {job.id: job for job in run.jobs}
    return [_entry(run, job, _needs(job, jobs)) for job in run.jobs]


def _entry(run: Run, job: JobResult, needs: list[JobResult]) -> HistoryRecord:
    commits = {each.name: each.commit for each in [*needs, job] if each.commit}
    return HistoryRecord(
        job=json.dumps([job.kind, job.name, dict(job.values)], sort_keys=True),
        variant=json.dumps([sorted(need.name for need in needs), sorted(job.requires)]),
        moment=Moment(run.id, run.started, commits),
        status=job.status,
        flaky=job.flaky,
        hardware=", ".join(filter(None, (job.cpu, job.gpu, job.driver and f"driver {job.driver}"))),
        metrics={(metric.name, metric.unit): medians(metric) for metric in job.metrics},
    )


def _needs(job: JobResult, jobs: Mapping[str, JobResult]) -> list[JobResult]:
    """Direct and indirect."""

    def known_needs(job_id: str) -> list[str]:
        return [need for need in jobs[job_id].needs if need in jobs]

    return [jobs[need] for need in closure(known_needs(job.id), known_needs)]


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


@dataclass(frozen=True)
class Database:
    connection: sqlite3.Connection

    def add(self, run: Run, entries: Sequence[HistoryRecord]) -> int:
        """Gives the run's number. Shards that are merged twice are still one run."""
        execute, digest = self.connection.execute, _digest(run)
        if known := execute("SELECT number FROM runs WHERE digest = ?", [digest]).fetchone():
            execute("UPDATE runs SET id = ? WHERE number = ?", [run.id, known[0]])
            return int(known[0])
        facts = [run.id, run.started, run.status.value, json.dumps(dict(run.context)), digest]
        number = execute("INSERT INTO runs VALUES (NULL, ?, ?, ?, ?, ?)", facts).lastrowid
        self.connection.executemany(
            """INSERT INTO jobs VALUES (NULL, ?, ?) ON CONFLICT (identity)
            DO UPDATE SET has_variants = has_variants OR excluded.has_variants""",
            [(job, count > 1) for job, count in Counter(each.job for each in entries).items()],
        )
        self.connection.executemany(
            """INSERT OR IGNORE INTO results
            SELECT number, ?, ?, ?, ?, ?, ?, ?, ? FROM jobs WHERE identity = ?""",
            [(run.started, number, *_columns(entry), entry.job) for entry in entries],
        )
        return int(number or 0)

    def runs_before(self, number: int) -> int:
        query = """SELECT count(*) FROM runs
            WHERE (started, number) < (SELECT started, number FROM runs WHERE number = ?)"""
        return int(self.connection.execute(query, [number]).fetchone()[0])

    def entries_until(self, number: int, like: HistoryRecord) -> Iterator[Row]:
        """Where the job passed or failed in that run and those before it, the newest first."""
        query = """SELECT runs.id, runs.started, results.status, flaky, commits, hardware, metrics
            FROM jobs JOIN results ON job = jobs.number JOIN runs ON run = runs.number
            WHERE identity = ? AND (variant = ? OR NOT has_variants)
                AND results.status IN ('passed', 'failed') AND (results.started, run) <= (?, ?)
            ORDER BY results.started DESC, run DESC"""
        rows = self.connection.execute(query, [like.job, like.variant, like.moment.started, number])
        return map(Row._make, rows)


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

    owner, version = ask("PRAGMA application_id"), int(ask("PRAGMA user_version"))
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


def _columns(entry: HistoryRecord) -> tuple[str, str, bool, str, str, str]:
    metrics = [[*key, list(points.items())] for key, points in entry.metrics.items()]
    commits = json.dumps(entry.moment.commits)
    status = entry.status.value
    return entry.variant, status, entry.flaky, commits, entry.hardware, json.dumps(metrics)
