"""What two runs left untried, though the matrix has it."""

from collections.abc import Container, Iterator

from linkmatrix.compare.jobs import RAN
from linkmatrix.results.model import Run
from linkmatrix.text import listed


def untried(base: Run, head: Run, reached: Container[str] | None = None) -> Iterator[str]:
    """Each calls for a review. `reached` has the ids of the tests that can speak for the change."""
    for side, run in (("base", base), ("head", head)):
        if run.shard and run.shard.count > 1:
            yield f"{side} is only shard {run.shard.index}/{run.shard.count} of its run"
    if left_out := sorted({name for cell in head.cells for name in cell.left_out}):
        yield f"--only left out {listed(left_out)}"
    tests = [job for job in head.jobs if job.kind == "test"]
    ran = [test for test in tests if test.status in RAN and test.started]
    if (tests or head.has_tests) and not ran:
        yield "none of the matrix's tests ran on head"
    elif ran and reached is not None and not any(test.id in reached for test in ran):
        yield "no test that ran on head uses what was built from the repository"
