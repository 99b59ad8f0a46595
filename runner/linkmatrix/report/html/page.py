"""Fills in frame.html. Jinja escapes every value, so a user's text stays text."""

from collections import Counter
from collections.abc import Mapping
from pathlib import Path

from jinja2 import Environment, FileSystemLoader, StrictUndefined

from linkmatrix.report.html.data import page_data
from linkmatrix.report.json import as_json
from linkmatrix.report.junit import totals
from linkmatrix.report.sections import by_heading
from linkmatrix.report.suspects import distinct_first
from linkmatrix.results.model import Run, Status
from linkmatrix.results.status import exit_status, headline
from linkmatrix.text import counted, shorten

_FOLDER = Path(__file__).parent

_JINJA = Environment(
    loader=FileSystemLoader(_FOLDER),
    autoescape=True,
    undefined=StrictUndefined,
    trim_blocks=True,
    lstrip_blocks=True,
    keep_trailing_newline=True,
)
_JINJA.filters.update(counted=counted, shorten=shorten, thousands="{:,}".format)
_JINJA.policies["json.dumps_function"] = as_json
_JINJA.policies["json.dumps_kwargs"] = {"separators": (",", ":")}


def index_html(run: Run, folder: Path) -> str:
    return _JINJA.get_template("frame.html").render(
        run=run,
        headline=headline(run),
        tone={0: "passed", 1: "failed"}.get(exit_status(run), "error"),
        tallies={
            "cells": _worst_first(Counter(cell.status for cell in run.cells)),
            "jobs": _worst_first(Counter(job.status for job in run.jobs)),
            "test cases": _worst_first(totals(run)),
        },
        headings=by_heading("html"),
        failures=distinct_first(run),
        data=page_data(run, folder),
        read=lambda name: (_FOLDER / name).read_text(encoding="utf-8"),
    )


def _worst_first(counts: Mapping[str, int]) -> dict[Status, int]:
    return {status: counts[status] for status in Status if counts.get(status)}
