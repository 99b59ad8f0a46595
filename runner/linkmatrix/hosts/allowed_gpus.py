"""The GPUs of a host that a run may take: those of its entry, and of CUDA_VISIBLE_DEVICES."""

import os
import re
import subprocess
from collections.abc import Sequence
from functools import cached_property

from linkmatrix.errors import InfrastructureError
from linkmatrix.hosts import nvidia_smi
from linkmatrix.hosts.nvidia_smi import Gpu
from linkmatrix.hosts.probe import PROBE_SECONDS, Unusable, lines


def listed(names: Sequence[str], present: Sequence[Gpu]) -> list[Gpu]:
    """Those that a host's entry names. A slip there must not pass for a lack of hardware."""
    gpus = []
    for name in names:
        if not (gpu := _find(name, present)):
            has = ", ".join(f"{index} is {each.uuid}" for index, each in enumerate(present))
            raise InfrastructureError(
                f"{name} in the host's `gpus` is not one of its GPUs: {has}", "Correct that list"
            )
        gpus.append(gpu)
    return list(dict.fromkeys(gpus))


class CallersChoice:
    """CUDA_VISIBLE_DEVICES, read as CUDA would read it in the caller's own shell."""

    def __init__(self) -> None:
        self._value = os.environ.get("CUDA_VISIBLE_DEVICES")

    def require_any(self) -> None:
        """Whoever wants no GPU used need not have one that works."""
        if self._value is not None and not re.match(r"\s*(\+?[0-9]|GPU-)", self._value):
            raise self._lack()

    def among(self, gpus: Sequence[Gpu], present: Sequence[Gpu]) -> list[Gpu]:
        """At least one, in the caller's order. `present` are all that the engine has."""
        if self._value is None:
            return list(gpus)
        by_uuid = {gpu.uuid: gpu for gpu in gpus}
        own = self._callers_gpus
        visible = _visible(self._value, present if own is None else own)
        chosen = [by_uuid[gpu.uuid] for gpu in visible if gpu.uuid in by_uuid]
        if not chosen:
            raise self._lack()
        return chosen

    @cached_property
    def _callers_gpus(self) -> list[Gpu] | None:
        """In a Slurm job or a container the indexes count only its GPUs; an engine sees all.

        None if the caller has no nvidia-smi or no driver to ask.
        """
        command = ["bash", "-pc", f"exec 2>&1; {nvidia_smi.GPUS}"]
        try:
            done = subprocess.run(command, capture_output=True, timeout=PROBE_SECONDS)
        except subprocess.TimeoutExpired:
            raise InfrastructureError("nvidia-smi does not answer on this machine") from None
        answer = done.stdout.decode(errors="replace")
        if nvidia_smi.NO_DEVICE in lines("status", answer):
            return []
        return nvidia_smi.read_gpus(answer) or None

    def _lack(self) -> Unusable:
        allows = f"CUDA_VISIBLE_DEVICES={self._value!r} allows"
        return Unusable("requires a GPU", f"has none that {allows}")


def _visible(value: str, gpus: Sequence[Gpu]) -> list[Gpu]:
    visible, by_index = [], False
    for item in value.split(","):
        index = re.match(r"\s*\+?([0-9]{1,9})", item)
        gpu = _find(index[1] if index else item.strip(), gpus)
        if not gpu:
            break  # CUDA ignores an invalid item, and all after it
        by_index |= bool(index)
        visible.append(gpu)
    visible = list(dict.fromkeys(visible))
    if by_index and len(visible) < len(gpus):
        _require_one_order(value, gpus)
    return visible


def _require_one_order(value: str, gpus: Sequence[Gpu]) -> None:
    """By default CUDA counts the fastest model first, by a rule that is not published."""
    if len({gpu.name for gpu in gpus}) > 1 and os.environ.get("CUDA_DEVICE_ORDER") != "PCI_BUS_ID":
        raise InfrastructureError(
            f"CUDA_VISIBLE_DEVICES={value!r} may count the fastest GPU first, as CUDA does, or "
            "count as nvidia-smi does, and this machine has several models",
            "Set CUDA_DEVICE_ORDER=PCI_BUS_ID for the second, or give UUIDs",
        )


def _find(name: str, gpus: Sequence[Gpu]) -> Gpu | None:
    """By its index, or by a start of its UUID that no other has."""
    if name.isascii() and name.isdigit():
        return dict(enumerate(gpus)).get(int(name))
    matches = [gpu for gpu in gpus if gpu.uuid.lower().startswith(name.lower())]
    if name.startswith("GPU-") and len(matches) == 1:
        return matches[0]
    return None
