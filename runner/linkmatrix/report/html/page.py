"""index.html: one file that needs no network."""

from pathlib import Path
from string import Template

from linkmatrix.report.html.cards import cards, facts, tallies
from linkmatrix.report.html.data import page_data
from linkmatrix.report.html.markup import joined, script_data
from linkmatrix.results import status
from linkmatrix.results.model import Run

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
    return Template(_assets("frame.html")).substitute(
        id=joined(run.id),
        headline=joined(status.headline(run)),
        tone={0: "passed", 1: "failed"}.get(status.exit_status(run), "error"),
        facts=facts(run),
        tallies=tallies(run),
        cards=cards(run),
        excluded=len(run.excluded),
        data=script_data(page_data(run, folder)),
        style=_assets(*_STYLES),
        script=_assets(*_SCRIPTS),
    )


def _assets(*names: str) -> str:
    return "".join(Path(__file__).with_name(name).read_text(encoding="utf-8") for name in names)
