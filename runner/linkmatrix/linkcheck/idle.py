"""Keys of a policy that applied to nothing. Silence would read as a pass."""

from __future__ import annotations

from collections.abc import Iterator
from typing import TYPE_CHECKING

from linkmatrix.linkcheck.keys import ALWAYS_ON
from linkmatrix.linkcheck.process import Rule
from linkmatrix.linkcheck.rules.libraries import is_named
from linkmatrix.linkcheck.rules.versions import needed_families
from linkmatrix.linkcheck.survey import Survey
from linkmatrix.results.model import Finding

if TYPE_CHECKING:
    from linkmatrix.linkcheck.policy import Policy


def idle_rule(rule: Rule, survey: Survey) -> Iterator[Finding]:
    if rule.id in ALWAYS_ON:
        return
    concerned = {process.binary for process in survey.processes if rule.concerns(process)}
    for name, binaries in survey.selection.groups.items():
        if concerned.isdisjoint(binaries):
            key = rule.id.replace("-", "_")
            message = (
                f"{'The output' if name == '.' else name} has no {rule.lacking}, so `{key}` cannot "
                "hold. See that the build made it, or narrow `files`."
            )
            yield Finding(rule.id, "error", name, message)


def idle_entries(policy: Policy, survey: Survey) -> Iterator[Finding]:
    processes = survey.processes
    if not processes:
        return
    needs = [need for process in processes for need in process.needs]
    for glob in policy.resolves_from:
        if not any(is_named(need, glob) for need in needs):
            message = f"No checked file needs {glob}, so `resolves_from` proves nothing of it."
            yield Finding("resolves-from", "error", glob, message)
    if policy.loaded_by and not any(process.binary.kind == "library" for process in processes):
        message = "No checked file is a shared library, so `loaded_by` applies to nothing."
        yield Finding("loaded-by", "error", policy.loaded_by[0], message)
    used = needed_families(processes)
    for family in policy.max_versions:
        if family.upper() not in used:
            seen = ", ".join(sorted(used)) or "none"
            message = f"No checked file needs a version of {family} (they need: {seen})."
            yield Finding("max-versions", "warning", family, message)
