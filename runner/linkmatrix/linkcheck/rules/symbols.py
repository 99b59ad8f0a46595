"""Rules on the symbols and symbol versions that a process needs."""

import re
from collections.abc import Iterator, Sequence
from fnmatch import fnmatchcase

from linkmatrix.linkcheck.facts import Binary, Symbol, VersionNeed
from linkmatrix.linkcheck.policy import Policy
from linkmatrix.linkcheck.process import Loaded, Need, Problem, Process, Rule
from linkmatrix.linkcheck.rules.libraries import LINKED, is_linked
from linkmatrix.linkcheck.rules.wording import listing

NVIDIA_SYMBOLS = {
    "libcuda": ("cu[A-Z]*", "cudbg*"),
    "libcudart": ("cuda[A-Z]*", "__cuda*"),
    "libnvidia-ml": ("nvml*",),
    "libcublas": ("cublas*",),
    "libcublasLt": ("cublasLt*",),
    "libcudnn": ("cudnn*",),
    "libcufft": ("cufft*",),
    "libcufile": ("cuFile*",),
    "libcupti": ("cupti*",),
    "libcurand": ("curand*",),
    "libcusolver": ("cusolver*",),
    "libcusparse": ("cusparse*",),
    "libnccl": ("nccl*", "pnccl*"),
    "libnvJitLink": ("nvJitLink*", "__nvJitLink*"),
    "libnvToolsExt": ("nvtx*",),
    "libnvjpeg": ("nvjpeg*",),
    "libnvrtc": ("nvrtc*",),
}
# Versions of glibc that mark a feature, with the release that brought each.
FEATURE_VERSIONS = {
    "GLIBC_ABI_DT_RELR": "GLIBC_2.36",
    "GLIBC_ABI_DT_X86_64_PLT": "GLIBC_2.43",
    "GLIBC_ABI_GNU2_TLS": "GLIBC_2.43",
}
NUMBERED = re.compile(r"(.+?)_(\d{1,9}(?:\.\d{1,9})*)", re.ASCII)


def undefined_symbol(process: Process, policy: Policy) -> Iterator[Problem]:
    missing = [need for need in process.all_needs if not need.found and not need.provided]
    provided = [need for need in process.all_needs if need.provided]
    known = [glob for need in provided for glob in _supplied(need)]
    unknown = [need for need in provided if not _supplied(need)] + missing
    # A missing library is reported once, not through each of its symbols, unless it is ignored.
    quiet = missing and not any(it.rule == "unresolved-library" for it in policy.ignore)
    scope = [loaded.binary for loaded in process.loaded]
    for loaded in process.closure:
        yield from _missing_versions(loaded, process.needs)
        undefined = [
            symbol
            for symbol in _undefined(loaded.binary, scope)
            if not any(fnmatchcase(symbol.name, glob) for glob in known)
        ]
        if not undefined or quiet:
            continue
        if unknown:
            yield Problem(
                f"{loaded.chain} uses {listing(undefined)}, which only "
                f"{listing(need.name for need in unknown)} could define. List the `symbols` of "
                "each `provided` library to have this checked.",
                "warning",
            )
        else:
            plugin = process.binary.kind == "library" and not process.host
            yield Problem(
                f"{loaded.chain} uses {listing(undefined)}, which nothing in the process defines. "
                "Add the defining library to its link line (-Wl,--no-undefined finds this early)"
                + (", or name the program that opens it in `loaded_by`." if plugin else ".")
            )


def _supplied(need: Need) -> Sequence[str]:
    listed = need.provided.symbols if need.provided else ()
    return listed or NVIDIA_SYMBOLS.get(need.name.partition(".so")[0], ())


def _undefined(binary: Binary, scope: Sequence[Binary]) -> list[Symbol]:
    wanted = [symbol for symbol in binary.imports if not symbol.weak]
    for other in scope:
        if other is not binary and wanted:
            table = other.definitions
            wanted = [it for it in wanted if it.name not in table or not _binds(it, other)]
    return wanted


def _binds(wanted: Symbol, library: Binary) -> bool:
    """glibc's choice. A reference with no version also takes the library's oldest version."""
    for offered in library.definitions[wanted.name]:
        if wanted.version:
            if offered.version == wanted.version or (not offered.version and offered.default):
                return True
        elif offered.default or offered.version in library.versions[:1]:
            return True
    return False


def _missing_versions(loaded: Loaded, needs: Sequence[Need]) -> Iterator[Problem]:
    wanted = [it for it in loaded.binary.version_needs if not it.weak]
    for need in needs:
        if need.by is not loaded or not need.found:
            continue
        library = need.found.binary
        asked = {it.version for it in wanted if it.library == need.name}
        if lacking := asked - set(library.versions):
            yield Problem(
                f"{loaded.chain} needs version {listing(lacking)} of {need.name}, which "
                f"{library.file} does not define. It was built against a newer library: build "
                "against the oldest that you support, or ship the newer one.",
                # The loader only complains where the library has no versions at all.
                "error" if library.versions else "warning",
            )


def numbered(need: VersionNeed) -> tuple[str, str] | None:
    """GLIBC_2.28 is of the family GLIBC and has the number 2.28."""
    match = NUMBERED.fullmatch(FEATURE_VERSIONS.get(need.version, need.version))
    return (match[1].upper(), match[2]) if match else None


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


RULES = (
    Rule("undefined-symbol", undefined_symbol, is_linked),
    Rule("max-versions", max_versions, is_linked, LINKED),
)
