"""report.json: a run as data, written and read back."""

import json
from collections.abc import Mapping
from dataclasses import fields
from pathlib import Path
from typing import Any

from linkmatrix.errors import InputError
from linkmatrix.report.cases import totals
from linkmatrix.report.messages import shared_messages
from linkmatrix.report.suspects import suspects
from linkmatrix.report.verdict import exit_status
from linkmatrix.results.model import Run, Status

FORMAT = 1


def report_document(run: Run) -> dict[str, Any]:
    """The content of report.json."""
    status = _status(run).value
    # `errors` is named here only to stand near the top.
    head = {"format": FORMAT, "status": status, "exit_status": exit_status(run), "errors": []}
    causes = {"suspects": as_data(suspects(run)), "shared_messages": as_data(shared_messages(run))}
    return {**head, "totals": totals(run), **causes, **as_data(run), "status": status}


def report_json(run: Run) -> str:
    """Not indented, since that would take json's encoder from C to Python."""
    return json.dumps(report_document(run)) + "\n"


def load_run(folder: Path) -> Run:
    """The run whose reports are in the folder."""
    from pydantic import TypeAdapter, ValidationError

    path = folder if folder.is_file() else folder / "report.json"
    try:
        document = json.loads(path.read_bytes())
    except OSError as error:
        hint = f"; did you mean {folder / 'latest'}?" if (folder / "latest").is_dir() else ""
        raise InputError(f"{folder}: is not a report: {path}: {error.strerror}{hint}") from error
    except (ValueError, RecursionError) as error:
        raise InputError(f"{path}: is not valid JSON: {error}") from error
    version = document.get("format") if isinstance(document, dict) else None
    if not isinstance(version, int) or version < 1:
        raise InputError(f"{path}: is not a linkmatrix report: it has no format number")
    if version > FORMAT:
        raise InputError(f"{path}: has format {version}, which needs a newer linkmatrix")
    try:
        return TypeAdapter(Run).validate_python(document)
    except ValidationError as error:
        first = error.errors()[0]
        where = ".".join(map(str, first["loc"]))
        raise InputError(f"{path}: is damaged: {where}: {first['msg']}") from error


def as_data(value: Any) -> Any:
    """Like dataclasses.asdict, but it takes any mapping and gives only JSON's types."""
    if isinstance(value, Status):
        return value.value
    if value is None or isinstance(value, (str, int, float)):
        return value
    if isinstance(value, (tuple, list)):
        return [as_data(item) for item in value]
    if isinstance(value, Mapping):
        return {key: as_data(item) for key, item in value.items()}
    return {field.name: as_data(getattr(value, field.name)) for field in fields(value)}


def _status(run: Run) -> Status:
    """It follows the exit status, so that a script may gate on either."""
    if exit_status(run) == 0:
        return Status.PASSED
    failed = any(each.status == Status.FAILED for each in run.jobs) or run.status == Status.FAILED
    return Status.FAILED if failed else Status.ERROR
