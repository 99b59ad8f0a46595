"""How a build came about, as an in-toto statement with a SLSA provenance predicate."""

import copy
import re
from collections.abc import Iterator
from datetime import UTC, datetime
from functools import cache
from importlib.metadata import version
from typing import Any

from linkmatrix.execute.context import JobContext, Output
from linkmatrix.execute.jobs.script import declared_environment
from linkmatrix.site.credentials import Mask, credentials_in
from linkmatrix.spec.fields import environment_name
from linkmatrix.spec.model import Build
from linkmatrix.store import tree

_PASSWORD = re.compile(r"(?<=://)[^/\s:@]*:[^/\s$]+(?=@)")  # with its user, in an address


def statement(work: JobContext, spec: Build, output: Output, key: str, started: datetime) -> Any:
    files = [e for e in work.store.listing(output.folder) if e.kind in ("file", "executable")]
    return {
        "_type": "https://in-toto.io/Statement/v1",
        "subject": [
            {"name": ".", "digest": {"linkmatrixTree": output.digest}},
            *({"name": file.path, "digest": {"sha256": file.content}} for file in files),
        ],
        "predicateType": "https://slsa.dev/provenance/v1",
        "predicate": {
            "buildDefinition": {
                "buildType": "urn:linkmatrix:build:1",
                "externalParameters": {
                    "name": work.job.name,
                    "run": spec.run,
                    "env": declared_environment(work, spec),
                    "network": spec.network,
                    "caches": list(spec.caches),
                },
                "internalParameters": {
                    **work.engine.identity(),
                    "sourceDateEpoch": tree.SOURCE_DATE_EPOCH,
                },
                "resolvedDependencies": list(_dependencies(work)),
            },
            "runDetails": {
                "builder": {
                    "id": f"urn:linkmatrix:engine:{work.engine.name}",
                    "version": {"linkmatrix": _version()},
                },
                "metadata": {
                    "invocationId": key,
                    "startedOn": f"{started:%Y-%m-%dT%H:%M:%SZ}",
                    "finishedOn": f"{datetime.now(UTC):%Y-%m-%dT%H:%M:%SZ}",
                },
            },
        },
    }


def published(work: JobContext, spec: Build, recorded: Any) -> Any:
    """The recorded statement with nothing that tells a value of `env`."""
    shown = copy.copy(recorded)
    predicate = shown["predicate"] = copy.deepcopy(recorded["predicate"])
    parameters = predicate["buildDefinition"]["externalParameters"]
    cell = {environment_name(name) for name in work.job.variables}
    parameters["env"] = {
        name: value if name in cell else None for name, value in parameters["env"].items()
    }
    mask = Mask(credentials_in(spec.env))
    parameters["run"] = mask.hide_in_text(_PASSWORD.sub("***", parameters["run"]))
    metadata = predicate["runDetails"]["metadata"]
    metadata["invocationId"] = work.store.public_name(metadata["invocationId"])
    return shown


@cache
def _version() -> str:
    return version("linkmatrix")


def _dependencies(work: JobContext) -> Iterator[dict[str, Any]]:
    if work.image:
        yield {
            "name": "image",
            "digest": {
                "sha256": work.image.id.removeprefix("sha256:"),
                "linkmatrixImage": work.image.digest,
            },
        }
    if work.source:
        yield {
            "name": "source",
            "digest": {"linkmatrixTree": work.source.digest},
            "annotations": {"origin": work.source.origin},
        }
    if start := work.head_start:
        yield {"name": "work tree of the base", "digest": {"linkmatrixTree": start.work_tree.name}}
    for need in work.outputs.values():
        yield {"name": f"need {need.name}", "digest": {"linkmatrixTree": need.digest}}
    for name, kept in work.trees.items():
        yield {"name": f"work tree of {name}", "digest": {"linkmatrixTree": kept.name}}
