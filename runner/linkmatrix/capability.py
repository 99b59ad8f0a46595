"""One name in a job's `requires`: probed hardware, or a label of the site."""

from dataclasses import dataclass
from typing import Self

GPU = "gpu"
PROBED = (GPU, "rdma", "omnipath", "portals")


@dataclass(frozen=True, slots=True)
class Capability:
    """`gpu:sm_90` has the kind `gpu` and the architecture `sm_90`. `rdma` has only a kind."""

    kind: str
    architecture: str | None = None

    @classmethod
    def parse(cls, name: str) -> Self:
        kind, colon, architecture = name.partition(":")
        return cls(kind, architecture if colon else None)

    @property
    def is_gpu(self) -> bool:
        return self.kind == GPU

    def covers(self, other: Self) -> bool:
        """A kind alone stands for each of its architectures."""
        return self == other or self == Capability(other.kind)
