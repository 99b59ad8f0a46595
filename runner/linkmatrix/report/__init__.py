"""Turns the results of a run into the files that people and CI systems read."""

from pathlib import Path

from linkmatrix.latest import point_latest
from linkmatrix.report.document import load_run, report_json
from linkmatrix.report.folders import new_run_folder, write_whole
from linkmatrix.report.verdict import exit_status, not_run
from linkmatrix.results.model import Run

__all__ = [
    "exit_status",
    "load_run",
    "new_run_folder",
    "not_run",
    "point_latest",
    "write_reports",
]


def write_reports(run: Run, folder: Path) -> None:
    """Writes report.json, junit.xml, summary.md and index.html beside the run's logs."""
    from linkmatrix.report.junit import junit_xml
    from linkmatrix.report.page import index_html
    from linkmatrix.report.summary import summary_markdown

    write_whole(folder / "report.json", report_json(run))
    write_whole(folder / "junit.xml", junit_xml(run))
    write_whole(folder / "summary.md", summary_markdown(run))
    write_whole(folder / "index.html", index_html(run, folder))
