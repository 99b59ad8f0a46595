"""Spares base a test that its very sources passed in an earlier comparison, as head or as base.

Where head passes, base is needed only to show a case that head has lost. So the earlier pass
stands in only if head has just passed with the same cases. In any other event base's test runs.
"""

import json
import shutil
from collections import Counter
from contextlib import suppress
from dataclasses import replace

from pydantic import TypeAdapter

from linkmatrix.execute.cache import code_digest
from linkmatrix.execute.context import JobOutcome
from linkmatrix.execute.executor import Executor
from linkmatrix.execute.twins import own_inputs
from linkmatrix.plan.model import Job, with_prerequisites
from linkmatrix.reach import compilation_files
from linkmatrix.report.json import as_json
from linkmatrix.results.model import JobResult, Status
from linkmatrix.spec.model import Test
from linkmatrix.store.store import key_of

_RESULT = TypeAdapter(JobResult)
_NOTE = b"linkmatrix: these sources passed in an earlier run, as head does now; this is its log\n"


def remember(side: Executor, job: Job) -> None:
    """Does nothing unless it is a test that has just passed."""
    result = side.outcomes[job.id].result
    if not (_is_a_clean_pass(result) and result.log and (key := _key(side, job))):
        return
    with suppress(OSError), side.store.scratch() as scratch:  # it only saves time
        folder = scratch / "pass"
        folder.mkdir()
        shutil.copyfile(side.folder() / result.log, folder / "log")
        (folder / "result.json").write_text(as_json(result), encoding="ascii")
        if compiled := side.watch.compilations.get(job.id):
            compilation_files.save(compiled, folder)
        side.store.put_record(key, {"tree": side.store.put_tree(folder)})


def recall(base: Executor, head: Executor, job: Job) -> JobResult | None:
    """Makes the earlier pass base's result, if it may stand in."""
    on_head = head.outcomes.get(job.id)
    if base.options.no_cache or base.held_back(job):
        return None
    if not (on_head and _is_a_clean_pass(on_head.result) and (key := _key(base, job))):
        return None
    record = base.store.get_record(key)
    if not record or not (folder := base.store.verified_tree(record["tree"])):
        return None
    result = _RESULT.validate_python(json.loads((folder / "result.json").read_bytes()))
    if _outcomes(result) != _outcomes(on_head.result):
        return None
    assert result.log
    (base.folder() / result.log).write_bytes(_NOTE + (folder / "log").read_bytes())
    if compiled := compilation_files.load(folder):
        base.watch.compilations[job.id] = compiled
    source = base.sources.of(job)
    result = replace(result, cached=True, commit=source.commit if source else None)
    base.outcomes[job.id] = JobOutcome(result)
    return result


def _is_a_clean_pass(result: JobResult) -> bool:
    return result.kind == "test" and result.status == Status.PASSED and not result.flaky


def _outcomes(result: JobResult) -> Counter[tuple[str, str, str]]:
    return Counter((case.classname, case.name, case.outcome) for case in result.cases)


def _key(side: Executor, job: Job) -> str | None:
    """Of sources, not outputs: head's build may be instrumented, and base's is not."""
    if not isinstance(job.spec, Test) or job.spec.metrics:
        return None
    names = with_prerequisites([job.id], side.jobs)
    inputs = {name: own_inputs(side, side.jobs[name]) for name in names}
    if None in inputs.values():
        return None
    engines = [host.engine.identity() for host in side.hosts.alive]
    return key_of(["earlier pass", inputs, engines, job.id in side.watch.jobs, code_digest()])
