"""What is known of several pull requests, and the verdict on all of them."""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any

from linkmatrix.errors import InputError
from linkmatrix.report.json import as_data
from linkmatrix.workflows.backport import verdict
from linkmatrix.workflows.backport.verdict import EXIT_STATUS, Evidence, Verdict

_GRAVEST_STATUS_FIRST = (2, 1, 3, 4, 0)


@dataclass(frozen=True, slots=True)
class Clash:
    """Requests that are sound apart, and not together."""

    numbers: tuple[int, ...]
    conflicts: tuple[str, ...] = ()  # paths
    faults: tuple[str, ...] = ()  # the names of regressions and of worse measurements


@dataclass(frozen=True, slots=True)
class Row:
    """One request, or the merge of all that are for one branch."""

    numbers: tuple[int, ...]
    branch: str | None
    evidence: Evidence
    subject: str = ""
    is_refused: bool = False  # as bad input
    clashes: tuple[Clash, ...] = ()

    @property
    def name(self) -> str:
        return " + ".join(f"#{number}" for number in self.numbers)

    @property
    def verdict(self) -> Verdict:
        return verdict.judge(self.evidence)[0]


@dataclass(frozen=True, slots=True)
class Queue:
    requests: tuple[Row, ...]
    together: tuple[Row, ...]

    @property
    def rows(self) -> tuple[Row, ...]:
        return (*self.requests, *self.together)

    @property
    def gravest(self) -> Row:
        """A merge of several before its parts, since it says more."""
        order = list(EXIT_STATUS)
        return min((*self.together, *self.requests), key=lambda row: order.index(row.verdict))


def labels(numbers: Iterable[int]) -> list[str]:
    return [f"#{number}" for number in numbers]


def exit_status(queue: Queue, *, allow_review: bool) -> int:
    statuses = [verdict.exit_status(row.evidence, allow_review=allow_review) for row in queue.rows]
    if any(row.is_refused for row in queue.rows):
        statuses.append(InputError.exit_status)
    return min(statuses, key=_GRAVEST_STATUS_FIRST.index)


def document(queue: Queue) -> dict[str, Any]:
    """The output of `--json`."""
    return {
        "verdict": queue.gravest.verdict,
        "pull_requests": [
            {"number": row.numbers[0], "branch": row.branch, **verdict.document(row.evidence)}
            for row in queue.requests
        ],
        "together": [
            {
                "numbers": list(row.numbers),
                "branch": row.branch,
                "clashes": as_data(row.clashes),
                **verdict.document(row.evidence),
            }
            for row in queue.together
        ],
    }
