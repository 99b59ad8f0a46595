"""The GPUs of a host that can serve a job."""

from collections.abc import Sequence

from linkmatrix.capability import SHARED_GPU, Capability
from linkmatrix.cuda import loads_on, parse_gpu
from linkmatrix.engines.base import DeviceUnavailable
from linkmatrix.errors import InfrastructureError
from linkmatrix.hosts import nvidia_smi
from linkmatrix.hosts.allowed_gpus import CallersChoice, listed
from linkmatrix.hosts.nvidia_smi import Gpu
from linkmatrix.hosts.probe import Lacking, Probes, Unusable, lines
from linkmatrix.images.model import Image
from linkmatrix.store import tree


class Gpus:
    """Each method gives at least one, or raises `Lacking` with the reason."""

    def __init__(self, probes: Probes, stated: Sequence[str] | None) -> None:
        self._probes, self._stated = probes, stated
        self._callers_choice = CallersChoice()

    def usable(self, image: Image | None) -> list[Gpu]:
        """Those that this run may take, and on which CUDA may run."""
        allowed = self._allowed(image)
        usable = [gpu for gpu in allowed if gpu.mode in ("default", "exclusive")]
        if not usable and (broken := [gpu.uuid for gpu in allowed if gpu.mode == "error"]):
            raise InfrastructureError(
                f"nvidia-smi reports an error for {', '.join(broken)}", "Reset it"
            )
        if not usable:
            modes = " or ".join(sorted({gpu.mode for gpu in allowed}))
            raise Unusable("requires a GPU", f"has only GPUs in {modes} mode")
        return usable

    def suitable(self, wanted: Sequence[Capability], count: int, image: Image | None) -> list[Gpu]:
        """The best first."""
        gpus = _that_load(wanted, self.usable(image))
        if needed := max((each.cuda for each in wanted if each.cuda), default=None):
            self._require_driver(needed, gpus[0], image)
        # The script may well start two processes, so an exclusive GPU is the last resort.
        shared = [gpu for gpu in gpus if gpu.mode != "exclusive"]
        if len(shared) >= count or Capability.parse(SHARED_GPU) in wanted:
            gpus = shared
        if not gpus:
            need = "requires a GPU that several processes can share"
            raise Lacking(need, "has only GPUs in exclusive mode")
        if len(gpus) < count:
            raise Lacking(f"requires {count} GPUs", f"has {len(gpus)} that suit")
        # The oldest first: it is the nearest to what was declared, and fewer jobs can use it.
        return sorted(gpus, key=lambda gpu: parse_gpu(gpu.architecture))

    def _require_driver(self, needed: tuple[int, int], gpu: Gpu, image: Image | None) -> None:
        # An image may bring a later libcuda, in NVIDIA's package for forward compatibility.
        banner = self._probes.ask(nvidia_smi.BANNER, image, (gpu.uuid,), of_each_image=True)
        supported = nvidia_smi.read_cuda_version(banner)
        if supported < needed:
            raise Lacking(
                "requires a driver for CUDA {}.{}".format(*needed),
                "has driver {}, for CUDA {}.{}".format(gpu.driver, *supported),
            )

    def _allowed(self, image: Image | None) -> list[Gpu]:
        if self._stated is not None and not self._stated:
            raise Unusable("requires a GPU", "lists none in its `gpus`")
        engine = self._probes.engine
        answer, refusal = self._listing(image)
        # An address does not tell: a socket may be forwarded, and ssh may lead back here.
        is_the_callers = lines("boot", answer) == [tree.boot().strip()] and not engine.allocates
        if is_the_callers:
            self._callers_choice.require_any()
        gpus = present = nvidia_smi.read_gpus(answer)
        if not present:
            # Slurm has just granted one. A bare process may be shown a card that is someone else's.
            if engine.allocates or (engine.has_images and lines("card", answer)):
                raise InfrastructureError(f"the host has a GPU that no job can be given: {refusal}")
            raise Lacking("requires a GPU", "has none")
        if self._stated:
            gpus = listed(self._stated, present)
        if is_the_callers:
            gpus = self._callers_choice.among(gpus, present)
        return gpus

    def _listing(self, image: Image | None) -> tuple[str, str]:
        """The probe's answer, and why it would list no GPU."""
        try:
            answer = self._probes.ask(nvidia_smi.GPUS, image, gpus=("all",))
        except DeviceUnavailable as refusal:
            if self._probes.engine.allocates:  # Slurm was not even asked
                shortfall = "states none in the `gres` of its `slurm` entry"
                raise Lacking("requires a GPU", shortfall) from None
            return self._probes.ask(nvidia_smi.GPUS, image), str(refusal)
        return answer, "in a container that asks for it, nvidia-smi is missing or lists none"


def _that_load(wanted: Sequence[Capability], gpus: Sequence[Gpu]) -> list[Gpu]:
    architectures = [each.architecture for each in wanted if each.architecture]
    loading = [gpu for gpu in gpus if all(loads_on(a, gpu.architecture) for a in architectures)]
    if not loading:
        has = ", ".join(sorted({gpu.architecture for gpu in gpus}, key=parse_gpu))
        needed = " and ".join(architectures)
        raise Lacking(f"requires a GPU that loads {needed}", f"has only {has}")
    return loading
