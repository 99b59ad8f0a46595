"""index.html: one file that needs no network. Its verdict shows even where scripts are barred."""

from collections import Counter
from collections.abc import Mapping
from importlib.resources import files
from pathlib import Path

from jinja2 import Environment, StrictUndefined

from linkmatrix.report import verdict
from linkmatrix.report.cases import totals
from linkmatrix.report.changes import changes, flaky_tests
from linkmatrix.report.messages import distinct_first, shared_messages
from linkmatrix.report.page.data import page_data
from linkmatrix.report.suspects import suspect_sentences
from linkmatrix.results.log import shorten
from linkmatrix.results.model import Run, Status

_STYLES = ("theme.css", "layout.css", "details.css")
_SCRIPTS = (
    "dom.js",
    "filter.js",
    "grid.js",
    "job.js",
    "scale.js",
    "plot.js",
    "trend.js",
    "main.js",
)


def index_html(run: Run, folder: Path) -> str:
    environment = Environment(
        autoescape=True, undefined=StrictUndefined, trim_blocks=True, lstrip_blocks=True
    )
    environment.filters.update(counted=verdict.counted, shorten=shorten)
    environment.policies["json.dumps_kwargs"] = {"separators": (",", ":")}
    return environment.from_string(_asset("index.html.j2")).render(
        run=run,
        headline=verdict.headline(run),
        tone={0: "passed", 1: "failed"}.get(verdict.exit_status(run), "error"),
        tallies={
            "Cells": _counts(Counter(cell.status for cell in run.cells)),
            "Jobs": _counts(Counter(job.status for job in run.jobs)),
            "Test cases": _counts(totals(run)),
        },
        not_run={
            status: verdict.by_reason(run, status) for status in (Status.SKIPPED, Status.BLOCKED)
        },
        skipped_cases=verdict.skipped_cases(run),
        known=verdict.by_reason(run, Status.KNOWN),
        suspects=suspect_sentences(run),
        shared_messages=shared_messages(run),
        changes=changes(run),
        flaky_tests=flaky_tests(run),
        failures=distinct_first(run),
        data=page_data(run, folder),
        style="".join(map(_asset, _STYLES)),
        script="".join(map(_asset, _SCRIPTS)),
    )


def _counts(counts: Mapping[str, int]) -> dict[str, int]:
    return {status.value: counts[status] for status in Status if counts.get(status)}


def _asset(name: str) -> str:
    return files(__name__).joinpath(name).read_text(encoding="utf-8")
