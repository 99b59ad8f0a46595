"""The rule on the newest symbol versions that a binary may need."""

import re
from collections.abc import Iterable, Iterator

from linkmatrix.linkcheck.binary.dynamic import VersionNeed
from linkmatrix.linkcheck.loader.process import Process
from linkmatrix.linkcheck.policy import Policy
from linkmatrix.linkcheck.rules.base import LINKED, Problem, is_linked, listing, rule

# Versions of glibc that mark a feature, with the release that brought each.
FEATURE_VERSIONS = {
    "GLIBC_ABI_DT_RELR": "GLIBC_2.36",
    "GLIBC_ABI_DT_X86_64_PLT": "GLIBC_2.43",
    "GLIBC_ABI_GNU2_TLS": "GLIBC_2.43",
}
NUMBERED = re.compile(r"(.+?)_(\d{1,9}(?:[._]\d{1,9})*)", re.ASCII)


def numbered(need: VersionNeed) -> tuple[str, str] | None:
    """GLIBC_2.28 is of the family GLIBC and has the number 2.28; OPENSSL_1_1_1 has 1.1.1."""
    match = NUMBERED.fullmatch(FEATURE_VERSIONS.get(need.version, need.version))
    return (match[1].upper(), match[2].replace("_", ".")) if match else None


def needed_families(processes: Iterable[Process]) -> dict[str, set[str]]:
    """Each family of which a shipped binary needs a version, and the libraries that define it."""
    families: dict[str, set[str]] = {}
    for binary in {loaded.binary for process in processes for loaded in process.shipped}:
        for need in binary.version_needs:
            if version := numbered(need):
                families.setdefault(version[0], set()).add(need.library)
    return families


@rule(is_linked, LINKED)
def max_versions(process: Process, policy: Policy) -> Iterator[Problem]:
    limits = {family.upper(): limit for family, limit in policy.max_versions.items()}
    for loaded in process.shipped:
        for family, limit in limits.items():
            newer = {
                need.version
                for need in loaded.binary.version_needs
                if (it := numbered(need)) and it[0] == family and _order(it[1]) > _order(limit)
            }
            if newer:
                users = [symbol for symbol in loaded.binary.imports if symbol.version in newer]
                cause = f", for {listing(users)}" if users else ""
                yield Problem(
                    f"{loaded.chain} needs {listing(newer)}{cause}; the newest allowed is "
                    f"{family}_{limit}. Build in an image of the oldest system that you support."
                )


def _order(version: str) -> list[int]:
    return [int(number) for number in re.sub(r"(\.0+)+$", "", version).split(".")]
