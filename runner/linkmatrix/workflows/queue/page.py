"""The page of several pull requests: one table, then the page of each that needs attention."""

import re
from pathlib import Path

from linkmatrix.report import markdown
from linkmatrix.report.files import write_whole
from linkmatrix.report.latest import current_claim, point_latest
from linkmatrix.text import counted
from linkmatrix.workflows.backport.markdown import SIGNS, page
from linkmatrix.workflows.backport.markup import code, text
from linkmatrix.workflows.backport.validate import Builder
from linkmatrix.workflows.backport.verdict import EXIT_STATUS, TITLES, judge
from linkmatrix.workflows.queue.model import Queue, Row

_LEAST_ROOM = 3_000  # for the page of one row


def queue_page(queue: Queue) -> str:
    verdict = queue.gravest.verdict
    count = counted(len(queue.requests), "pull request")
    opening = f"## {SIGNS[verdict]} {count}: {TITLES[verdict].lower()}\n\n{_table(queue)}\n"
    troubled = [row for row in queue.rows if _says_more(row)]
    room = markdown.COMMENT_LENGTH - len(opening)
    pages = [opening]
    for place, row in enumerate(troubled):
        share = max(room // (len(troubled) - place), _LEAST_ROOM)
        details = page(row.evidence, share, f"{_label(row)}: ")
        if len(details) > room:
            pages.append(f"No room for {len(troubled) - place:,} more, which `--json` has.\n")
            break
        pages.append(details)
        room -= len(details) + 1
    return _with_links("\n".join(pages), queue)


def _says_more(row: Row) -> bool:
    """Than its line of the table and the pages of the other rows."""
    evidence = row.evidence
    if not EXIT_STATUS[row.verdict] or not evidence.commits:
        return False
    return len(row.numbers) == 1 or bool(evidence.comparison or evidence.gaps)


def _with_links(words: str, queue: Queue) -> str:
    """Other numbers stay escaped, but a link to one of these requests is wanted."""
    for row in queue.requests:
        words = re.sub(re.escape(text(row.name)) + r"\b", row.name, words)
    return words


def _label(row: Row) -> str:
    return row.name if len(row.numbers) == 1 else "together"


def _table(queue: Queue) -> str:
    """Its columns are padded, so that it is a table in a terminal too."""
    length = min(300, 15_000 // len(queue.rows) + 10)
    rows = [["pull request", "branch", "verdict", "first commit", "why"]]
    for row in queue.rows:
        verdict, reasons = judge(row.evidence)
        subject = _with_links(text(row.subject, 72), queue)
        if len(row.numbers) > 1:
            subject = f"the merge of {len(row.numbers)}"
        branch = code(row.branch or "", 40)
        rows.append([_label(row), branch, verdict, subject, text("; ".join(reasons), length)])
    for column in range(len(rows[0]) - 1):
        width = max(len(cells[column]) for cells in rows)
        for cells in rows:
            cells[column] = cells[column].ljust(width)
    return markdown.table(rows[0], rows[1:])


def publish_queue(queue: Queue, builder: Builder) -> Path:
    """`latest` leads to the reports of the gravest row, so that a later run cannot hide it."""
    evidence = queue.gravest.evidence
    folder = Path(evidence.context.get("head_report") or builder.report_unbuilt(evidence))
    write_whole(folder / "backport.md", queue_page(queue))
    if claim := current_claim(builder.runner.reports):
        claim.finish(folder)
    else:
        point_latest(folder)
    return folder / "backport.md"
