"""Results of runs, for the tests of the reports."""

import json
from dataclasses import replace
from datetime import UTC, datetime, timedelta

from linkmatrix.report.files import new_run_folder, write_reports
from linkmatrix.report.json import report_json
from linkmatrix.results.model import (
    Case,
    CellResult,
    Exclusion,
    Finding,
    JobResult,
    Metric,
    Point,
    Run,
    Status,
    worst,
)

NO_GPU = "requires gpu, and this host has none"
LINK_ERROR = "ucp.c:(.text+0x1f): undefined reference to `ucp_init_version'"
MARKUP = (
    "</script></pre><img src=x onerror=alert(1)>\"'<!-- ]]> &amp; {{ 7 * 7 }} "
    "[a](b) **c** `d` ``` | @team #12"
)


def job(name="unit", status=Status.PASSED, kind="test", values=None, **fields):
    values = values or {}
    job_id = f"{kind}:{name}" + (f"[{spelled(values)}]" if values else "")
    return JobResult(job_id, kind, name, values, status, **fields)


def spelled(values):
    return ",".join(f"{name}={value}" for name, value in values.items())


def run_of(*jobs, cells=(), **fields):
    """`cells` holds pairs of a cell's values and its jobs."""
    made = tuple(
        CellResult(
            spelled(values),
            values,
            worst(each.status for each in own),
            tuple(each.id for each in own),
            "linkmatrix run --where '"
            + " and ".join(f'{name} == "{value}"' for name, value in values.items())
            + "'",
        )
        for values, own in cells
    )
    every = {each.id: each for each in [*jobs, *(each for _, own in cells for each in own)]}
    status = worst(each.status for each in every.values())
    return Run("r1", status, "2026-01-02T03:04:05+00:00", 287.4, made, (*every.values(),), **fields)


def report_document(run):
    return json.loads(report_json(run))


def written(run, reports, log="make: Entering directory '/src'\n"):
    folder = new_run_folder(reports)
    for each in run.jobs:
        if each.log:
            (folder / each.log).write_text(log, encoding="utf-8")
    write_reports(replace(run, id=folder.name), folder)
    return folder


def curves(overhead, rate):
    latency = {2**power: overhead + 2**power / rate for power in range(23)}
    return (
        Metric("latency", "us", "lower", tuple(Point(x, t) for x, t in latency.items())),
        Metric("bandwidth", "MB/s", "higher", tuple(Point(x, x / t) for x, t in latency.items())),
        Metric("startup", "ms", "lower", (Point(None, overhead * 10), Point(None, overhead * 30))),
    )


def _pingpong_cell(values):
    layer, link = values["layer"], values["cuda_link"]
    build = job("pingpong", kind="build", values=values, seconds=4.2, log="logs/build.log")
    check = job("needs-no-driver", kind="check", values=values, cached=True)
    test = job("bandwidth", values=values, seconds=9.5, log="logs/test.log")
    if (layer, link) == ("ucp", "dso"):
        build = replace(build, status=Status.FAILED, reason="exit status 2", excerpt=(LINK_ERROR,))
        blocked = {"status": Status.BLOCKED, "reason": "pingpong failed", "cached": False}
        check, test = (
            replace(check, **blocked),
            replace(test, **blocked, log=None, started=False, seconds=0),
        )
    elif layer == "cuda":
        test = replace(test, status=Status.SKIPPED, reason=NO_GPU, log=None, seconds=0)
    else:
        overhead, rate = {"mpi": (0.3, 9000), "tcp": (6, 3000), "ucp": (0.9, 6000)}[layer]
        cases = tuple(Case(layer, f"size {2**power}", "passed") for power in range(23))
        slower = 1.25 if link == "dso" else 1
        test = replace(test, metrics=curves(overhead * slower, rate / slower), cases=cases)
    if (link, values.get("cuarch")) == ("dso", "sm_90"):
        findings = (
            Finding("forbid-needed", "error", "bin/pingpong", "bin/pingpong needs libcudart.so.12"),
            Finding("bad-rpath", "error", "bin/pingpong", "an empty entry", "vendor's run path"),
        )
        check = replace(check, status=Status.FAILED, reason="1 link error", findings=findings)
    return values, [job("toolchain", kind="image", cached=True), build, check, test]


def two_matrices():
    """Twelve cells of a benchmark, half of them with a `cuarch`, and two of a library."""
    cells = [
        _pingpong_cell({"matrix": "pingpong", "layer": layer, "cuda_link": link} | cuarch)
        for layer in ("mpi", "tcp", "ucp", "cuda")
        for link in ("static", "dso")
        for cuarch in (
            [{"cuarch": name} for name in ("sm_70", "sm_80", "sm_90")] if layer == "cuda" else [{}]
        )
    ]
    for mode, status, reason in (("dso", "passed", ""), ("static", "known", "two libcuda.so")):
        values = {"matrix": "openmpi", "mode": mode}
        cells.append((values, [job("openmpi", Status(status), "build", values, reason=reason)]))
    left_out = {"matrix": "pingpong", "layer": "psm2", "cuda_link": "static"}
    return run_of(
        cells=cells,
        axes=("matrix", "layer", "cuda_link", "cuarch", "mode"),
        excluded=(Exclusion(left_out, "PSM2 has no static library"),),
        context={"engine": "docker", "profile": "default"},
    )


def marked_up():
    """Markup in every field that a user or the code under test can fill."""
    values = {MARKUP: MARKUP, "constructor": MARKUP}
    failed = job(
        MARKUP,
        Status.FAILED,
        values=values,
        reason=MARKUP,
        log="logs/a <b>#.log",
        excerpt=(MARKUP, "```", "# heading"),
        findings=(Finding(MARKUP, "error", MARKUP, MARKUP), Finding("r", "warning", "f", MARKUP)),
        cases=(Case(MARKUP, MARKUP, "failed", MARKUP, MARKUP), Case("c", "s", "skipped", MARKUP)),
        metrics=(Metric(MARKUP, MARKUP, None, (Point(1, 2), Point(None, 3))),),
    )
    skipped = job(MARKUP, Status.SKIPPED, reason=MARKUP)
    return run_of(
        cells=[(values, [failed]), ({MARKUP: "other"}, [skipped]), ({MARKUP: "third"}, [job()])],
        excluded=(Exclusion(values, MARKUP),),
        errors=(MARKUP,),
        notes=(MARKUP,),
        context={MARKUP: MARKUP},
    )


def night(number, *jobs, **fields):
    """The run `n<number>`, which started that many days into a year."""
    started = datetime(2026, 1, 1, tzinfo=UTC) + timedelta(days=number)
    return replace(run_of(*jobs, **fields), id=f"n{number}", started=started.isoformat())
