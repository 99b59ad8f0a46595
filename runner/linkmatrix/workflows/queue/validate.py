"""Validates each pull request, and then the merge of those that are for one branch."""

from collections import defaultdict
from collections.abc import Callable, Sequence
from dataclasses import dataclass

from linkmatrix.errors import InputError, LinkmatrixError
from linkmatrix.store.store import Store
from linkmatrix.text import listed
from linkmatrix.workflows.backport.validate import Builder
from linkmatrix.workflows.backport.verdict import Evidence, judge
from linkmatrix.workflows.queue.forge import Forge
from linkmatrix.workflows.queue.model import Queue, Row, labels
from linkmatrix.workflows.queue.request import (
    Choices,
    Request,
    audit_request,
    find_request,
    title_of,
)
from linkmatrix.workflows.queue.together import Together


@dataclass(frozen=True, slots=True)
class Validator:
    forge: Forge
    choices: Choices
    builder: Builder | None  # None where only the commits are audited
    store: Store
    say: Callable[[str], None]

    def one(self, number: int) -> Evidence:
        return self._validated(find_request(self.forge, number, self.choices))

    def several(self, numbers: Sequence[int]) -> Queue:
        rows: dict[int, Row] = {}
        by_branch: dict[str, list[Request]] = defaultdict(list)
        for number in numbers:
            branch = None
            try:
                request = find_request(self.forge, number, self.choices)
                branch = request.base.branch
                rows[number] = Row((number,), branch, self._validated(request), title_of(request))
                by_branch[branch].append(request)
            except LinkmatrixError as error:
                rows[number] = _failed([number], branch, error)
            verdict, reasons = judge(rows[number].evidence)
            self.say("; ".join([f"#{number}: {verdict}", *reasons]))
        alone = {number: row.evidence for number, row in rows.items()}
        together = [self._together(each, alone) for each in by_branch.values() if len(each) > 1]
        return Queue(tuple(rows.values()), tuple(together))

    def _validated(self, request: Request) -> Evidence:
        self.say(f"#{request.number}, for {request.base.branch}")
        evidence = audit_request(self.forge, request, self.choices.skipped, self.say)
        if self.builder is None:
            return evidence
        return self.builder.validate(request.branch, evidence)

    def _together(self, requests: Sequence[Request], alone: dict[int, Evidence]) -> Row:
        numbers = [each.number for each in requests]
        self.say(f"{listed(labels(numbers))} together")
        try:
            together = Together(
                self.forge,
                tuple(requests),
                self.choices.skipped,
                self.builder,
                self.store,
                self.say,
            )
            return together.row({number: alone[number] for number in numbers})
        except LinkmatrixError as error:
            return _failed(numbers, requests[0].base.branch, error)


def _failed(numbers: Sequence[int], branch: str | None, error: LinkmatrixError) -> Row:
    evidence = Evidence(None, gaps=(str(error),))
    return Row(tuple(numbers), branch, evidence, is_refused=isinstance(error, InputError))
