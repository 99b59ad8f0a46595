"""Reporting 100,000 JUnit cases, against a tenth of them."""

from collections.abc import Iterator
from functools import partial
from pathlib import Path

from benchmarks.bench import LINKMATRIX, Bench, report_in
from benchmarks.goals import Line, growth
from benchmarks.race import Contender, Trial, require

PER_FILE = {"passed": 940, "failed": 20, "error": 10, "skipped": 30}
OUTCOMES = [outcome for outcome, count in PER_FILE.items() for _ in range(count)]


def measure(bench: Bench) -> Iterator[Line]:
    large, small = bench.race(
        Contender("linkmatrix", partial(_report, 100)),
        Contender("a tenth of the size", partial(_report, 10)),
        rounds=3,
    )
    yield from growth("reporting 100,000 cases", large, small, seconds=10)


def _report(files: int, folder: Path) -> Trial:
    (folder / "junit").mkdir()
    for file in range(files):
        cases = "\n".join(_case(file, number, outcome) for number, outcome in enumerate(OUTCOMES))
        suite = f'<testsuites><testsuite name="cell{file}">\n{cases}\n</testsuite></testsuites>\n'
        (folder / f"junit/cell{file}.xml").write_text(suite)

    def verify(_: str) -> None:
        latest = folder / "reports/latest"
        totals = report_in(latest)["totals"]
        require(totals == {k: files * n for k, n in PER_FILE.items()}, f"wrong totals: {totals}")
        written = (latest / "junit.xml").read_text().count("<testcase ")
        require(written == files * len(OUTCOMES), f"junit.xml has {written} cases")
        for page in ("index.html", "summary.md"):
            require("wrong byte" in (latest / page).read_text(), f"{page} shows no failure")

    return Trial([LINKMATRIX, "report", "junit"], verify, statuses=(1,))


def _case(file: int, number: int, outcome: str) -> str:
    trace = "\n".join(
        f"#{depth} 0x7f{file:04x}{number:06x} in mca_pml_progress (request=&lt;optimized out&gt;) "
        f"at ompi/mca/pml/ob1/pml_ob1_recvreq.c:{100 + 17 * depth}"
        for depth in range(12)
    )
    body = {
        "passed": "",
        "failed": f'<failure message="rank 1: wrong byte at {file * number}">{trace}</failure>',
        "error": f'<error message="process {4000 + number} died of signal 11">{trace}</error>',
        "skipped": '<skipped message="needs two GPUs"/>',
    }[outcome]
    names = f'classname="test_p2p.TestGroup{number // 25}" name="test_send[size={number}]"'
    return f'<testcase {names} time="{number % 97 / 100}">{body}</testcase>'
