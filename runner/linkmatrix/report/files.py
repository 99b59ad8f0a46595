"""The folder of a run, and the files in it that people and CI systems read."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from linkmatrix.errors import InfrastructureError, InputError
from linkmatrix.report.html.page import index_html
from linkmatrix.report.json import report_json
from linkmatrix.report.junit import junit_xml
from linkmatrix.report.latest import new_id
from linkmatrix.report.summary import summary_markdown
from linkmatrix.results.model import Run


def new_run_folder(reports: Path) -> Path:
    """A new folder with `logs/` in it. Its name is the run's id, and sorts by time."""
    with _writing(reports):
        try:
            reports.mkdir(parents=True, exist_ok=True)
        except (FileExistsError, NotADirectoryError) as error:
            raise InputError(f"{reports}: is not a folder, so it cannot hold reports") from error
        while True:
            folder = reports / new_id()
            try:
                folder.mkdir()
            except FileExistsError:
                continue  # another run took this millisecond
            (folder / "logs").mkdir()
            return folder


def write_reports(run: Run, folder: Path) -> None:
    """Writes report.json, junit.xml, summary.md and index.html beside the run's logs."""
    write_whole(folder / "report.json", report_json(run))
    write_whole(folder / "junit.xml", junit_xml(run))
    write_whole(folder / "summary.md", summary_markdown(run))
    write_whole(folder / "index.html", index_html(run, folder))


def write_whole(path: Path, text: str) -> None:
    """A reader finds all of the file or none of it."""
    partial = path.with_name(f".{path.name}.partial")
    with _writing(path):
        try:
            partial.write_text(text, encoding="utf-8", errors="replace")
            partial.replace(path)
        finally:
            partial.unlink(missing_ok=True)


@contextmanager
def _writing(path: Path) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        raise InfrastructureError(f"{path}: cannot be written: {error.strerror}") from error
