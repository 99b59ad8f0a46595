"""Which CUDA kernels of a file have other machine code on head."""

from collections import defaultdict
from collections.abc import Iterable, Iterator
from itertools import zip_longest

from linkmatrix.linkcheck.binary.kernels import Kernel
from linkmatrix.results.output_diff import KernelChange, Resources


def kernel_changes(
    file: str, base: Iterable[Kernel], head: Iterable[Kernel]
) -> Iterator[KernelChange]:
    """Several source files may each hold a kernel of one name, such as a template's instance."""
    old, new = _by_name(base), _by_name(head)
    for key in sorted(old.keys() | new.keys()):
        before, after = sorted(old[key] - new[key]), sorted(new[key] - old[key])
        for one, other in zip_longest(before, after):
            yield KernelChange(file, *key, _resources(one), _resources(other))


def _by_name(kernels: Iterable[Kernel]) -> dict[tuple[str, str], set[Kernel]]:
    found = defaultdict(set)
    for kernel in kernels:
        found[kernel.name, kernel.architecture].add(kernel)
    return found


def _resources(kernel: Kernel | None) -> Resources | None:
    return Resources(kernel.registers, kernel.stack, kernel.local) if kernel else None
