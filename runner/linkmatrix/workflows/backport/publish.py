"""Leaves the verdict in head's report folder: as a page for the pull request, and in index.html."""

from pathlib import Path

from linkmatrix.reach.model import Reach
from linkmatrix.report.files import write_whole
from linkmatrix.report.html.diff import Remark, marked_diff
from linkmatrix.report.html.page import Backport, index_html
from linkmatrix.results.model import Run
from linkmatrix.text import counted
from linkmatrix.workflows.backport import fate
from linkmatrix.workflows.backport.markdown import page
from linkmatrix.workflows.backport.verdict import Evidence, judge, title


def publish(evidence: Evidence, head: Run, folder: Path) -> Path:
    """Gives the path of the page."""
    path = folder / "backport.md"
    write_whole(path, page(evidence))
    write_whole(folder / "index.html", index_html(head, folder, _backport(evidence)))
    return path


def _backport(evidence: Evidence) -> Backport:
    verdict, reasons = judge(evidence)
    reach = evidence.reach or Reach()
    remarks = [
        Remark(each.file, each.line, "new warning", each.message, each.option, each.builds)
        for each in evidence.warnings.new
    ]
    remarks += [
        Remark(each.file, each.line, "not entered", f"No test entered {each.name}")
        for each in reach.not_entered
    ]
    remarks += [
        Remark(each.file, each.first, "not compiled", _in_effect(each.count))
        for each in fate.uncompiled_in_effect(reach)
    ]
    return Backport(
        verdict=verdict,
        title=title(evidence),
        reasons=reasons,
        fate=fate.headline(reach) if evidence.reach else "",
        diff=marked_diff(reach, remarks),
    )


def _in_effect(count: int) -> str:
    return f"{counted(count, 'line')} that the change affects but does not edit"
