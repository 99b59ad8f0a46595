"""The rules' ids, and the policy with no key set. A check with no policy needs no pydantic."""

from types import SimpleNamespace
from typing import TYPE_CHECKING, cast

if TYPE_CHECKING:
    from linkmatrix.linkcheck.policy import Policy

ALWAYS_ON = (
    "unreadable",
    "no-match",
    "unresolved-library",
    "undefined-symbol",
    "stub-in-rpath",
    "bad-rpath",
    "exec-stack",
    "device-link-missing",
    "sycl-unresolved-import",
    "cudart-mixed",
    "duplicate-kernel",
)
# A rule that a key switches on is named for the key, with dashes.
RULE_KEYS = (
    "resolves_from",
    "loaded_by",
    "forbid_needed",
    "require_needed",
    "require_exports",
    "allow_exports",
    "cudart",
    "cuarch",
    "runs_on",
    "max_versions",
    "fully_static",
)
UNSET: dict[str, object] = {
    "files": (),
    "provided": (),
    "library_path": (),
    "resolves_from": {},
    "loaded_by": (),
    "forbid_needed": (),
    "require_needed": (),
    "require_exports": (),
    "allow_exports": None,
    "cudart": None,
    "cuarch": (),
    "runs_on": (),
    "max_versions": {},
    "fully_static": False,
    "ignore": (),
    "pytest": None,
}
NO_POLICY = cast("Policy", SimpleNamespace(**UNSET))


def asks_for(policy: "Policy", rule: str) -> bool:
    """Whether the rule is always on, or its key is set."""
    key = rule.replace("-", "_")
    return rule in ALWAYS_ON or getattr(policy, key) != UNSET[key]
