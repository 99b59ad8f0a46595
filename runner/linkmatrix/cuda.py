"""CUDA architecture names, and which GPUs can load the code that is built for each."""

import re
from contextlib import suppress
from dataclasses import dataclass

_NAME = re.compile(r"(sm|compute|lto)_([1-9][0-9]{1,2})([af]?)")

# NVIDIA promises no binary compatibility to, from or between its Tegra chips.
_TEGRA = frozenset({32, 53, 62, 72, 87, 101, 110})


@dataclass(frozen=True, order=True)
class Architecture:
    """`sm` is machine code (SASS), `compute` is PTX, and `lto` is input for a device link."""

    number: int
    form: str
    suffix: str = ""

    def __str__(self) -> str:
        return f"{self.form}_{self.number}{self.suffix}"

    def loads_on(self, gpu: int) -> bool:
        """Whether a GPU of that compute capability (90 for 9.0) can load this code."""
        if self.form == "lto" or gpu < self.number:
            return False
        if gpu == self.number:
            return True
        if self.suffix == "a":
            return False
        if self.form == "compute" and not self.suffix:
            return True
        return gpu // 10 == self.number // 10 and not _TEGRA & {gpu, self.number}


def parse_architecture(name: str) -> Architecture:
    match = _NAME.fullmatch(name.strip().lower())
    if not match:
        raise ValueError(
            f"{name!r} is not a CUDA architecture, such as sm_90, sm_90a, sm_100f or compute_80"
        )
    form, number, suffix = match.groups()
    return Architecture(int(number), form, suffix)


def parse_gpu(name: str) -> int:
    """The compute capability of a GPU named as `sm_90`."""
    with suppress(ValueError):
        architecture = parse_architecture(name)
        if architecture.form == "sm" and not architecture.suffix:
            return architecture.number
    raise ValueError(f"{name!r} is not a GPU's compute capability, such as sm_90 for 9.0")


def loads_on(architecture: str, gpu: str) -> bool:
    """Whether code built for `architecture` can load on `gpu`. A bad name is a ValueError."""
    return parse_architecture(architecture).loads_on(parse_gpu(gpu))
