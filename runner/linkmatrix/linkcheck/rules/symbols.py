"""Rules on the symbols and symbol versions that a process needs."""

from collections.abc import Iterator, Sequence
from fnmatch import fnmatchcase

from linkmatrix.linkcheck.binary.dynamic import Symbol
from linkmatrix.linkcheck.binary.model import Binary
from linkmatrix.linkcheck.loader.process import Loaded, Need, Process
from linkmatrix.linkcheck.policy import Policy
from linkmatrix.linkcheck.rules.base import Problem, in_order, is_linked, listing, rule
from linkmatrix.linkcheck.rules.device import DEVICE_LINK_SYMBOL

NVIDIA_SYMBOLS = {
    "libcuda": ("cu[A-EG-Z]*", "cuF[!i]*", "cudbg*"),  # cuFile* is another library's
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
PYTHON_SYMBOLS = ("Py", "_Py")


@rule(is_linked)
def undefined_symbol(process: Process, policy: Policy) -> Iterator[Problem]:
    missing = [need for need in process.all_needs if not need.found and not need.provided]
    provided = [need for need in process.all_needs if need.provided]
    known = [glob for need in provided for glob in _supplied(need)]
    known.append(f"{DEVICE_LINK_SYMBOL}*")  # device-link-missing has the right advice for these
    unknown = [need for need in provided if not _supplied(need)] + missing
    # A missing library is reported once, not through each of its symbols, unless it is ignored.
    quiet = missing and not any(it.rule == "unresolved-library" for it in policy.ignore)
    scope = [loaded.binary for loaded in process.loaded]
    for loaded in process.closure:
        yield from _missing_versions(loaded, process.needs)
        if quiet:
            continue
        undefined = []
        for symbol in _undefined(loaded.binary, scope):
            if not any(fnmatchcase(symbol.name, glob) for glob in known):
                undefined.append(symbol)
        if pythons := [it for it in undefined if _is_left_to_python(it, process)]:
            undefined = [it for it in undefined if not it.name.startswith(PYTHON_SYMBOLS)]
            yield Problem(
                f"{loaded.chain} uses {listing(pythons)}, which the Python that imports it must "
                "define. Name that Python in `loaded_by` to have this checked.",
                "warning",
            )
        if undefined and unknown:
            yield Problem(
                f"{loaded.chain} uses {listing(undefined)}, which only "
                f"{listing(need.name for need in unknown)} could define. List the `symbols` of "
                "each `provided` library to have this checked.",
                "warning",
            )
        elif undefined:
            plugin = process.binary.kind == "library" and not process.host
            yield Problem(
                f"{loaded.chain} uses {listing(undefined)}, which nothing in the process defines. "
                "Add the defining library to its link line (-Wl,--no-undefined finds this early)"
                + (", or name the program that opens it in `loaded_by`." if plugin else "."),
                symbols=in_order(undefined),
            )


def _is_left_to_python(symbol: Symbol, process: Process) -> bool:
    """An extension module must not link libpython, so with no `loaded_by` nothing defines these."""
    if process.host or not symbol.name.startswith(PYTHON_SYMBOLS):
        return False
    return process.binary.is_python_extension


def _supplied(need: Need) -> Sequence[str]:
    listed = need.provided.symbols if need.provided else ()
    return listed or NVIDIA_SYMBOLS.get(need.name.partition(".so")[0], ())


def _undefined(binary: Binary, scope: Sequence[Binary]) -> list[Symbol]:
    others = [it.symbols for it in scope if it.symbols and it is not binary]
    wanted = binary.symbols.wanted if binary.symbols else frozenset()
    for other in others:
        if not wanted:
            return []  # without decoding the other libraries' exports
        wanted = wanted.difference(other.offers.references)
    return [
        symbol
        for symbol in binary.imports
        if (symbol.name, symbol.version) in wanted
        and not symbol.weak
        and not any(symbol.name in other.offers.unversioned for other in others)
    ]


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
                # The loader only complains of a library that defines no version, but aborts at
                # one that needs none either, and so has no table of versions.
                "warning" if library.version_needs and not library.versions else "error",
            )
