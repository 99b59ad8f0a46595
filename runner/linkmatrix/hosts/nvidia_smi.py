"""What nvidia-smi is asked, and what its answers mean."""

import re
from dataclasses import dataclass
from typing import Literal

from linkmatrix.errors import InfrastructureError
from linkmatrix.hosts.probe import lines

# A card that the desktop's free driver or a virtual machine holds is not there for CUDA.
GPUS = """
echo "boot $(</proc/sys/kernel/random/boot_id)"
for card in /sys/bus/pci/devices/*; do
  [[ -e $card/vendor && $(<"$card/vendor") == 0x10de && $(<"$card/class") == 0x03* ]] || continue
  slot=${card##*/} drivers=/sys/bus/pci/drivers
  [[ -e $drivers/nouveau/$slot || -e $drivers/vfio-pci/$slot ]] || echo "card $slot"
done
command -v nvidia-smi >/dev/null || exit 0
nvidia-smi --query-gpu=uuid,name,compute_cap,driver_version,compute_mode,mig.mode.current \\
  --format=csv,noheader || echo "status $?"
"""
NO_DEVICE, NO_DRIVER = "6", ("9", "12")  # exit statuses of nvidia-smi
_ROW = r"^(GPU-\S+), (.+), (\d+)\.(\d+), (\S+), ([^,\n]+), ([^,\n]+?)\s*$"
# Of one that has fallen off the bus it says the second, and may go on to list the others.
_MEANS_A_GPU = "^GPU-|^Unable to determine the device handle"

# No field of --query-gpu has the CUDA version. The status may be that of a mere warning.
BANNER = "nvidia-smi || true"

Mode = Literal["default", "exclusive", "prohibited", "MIG", "error"]


@dataclass(frozen=True)
class Gpu:
    uuid: str
    name: str
    architecture: str
    driver: str
    mode: Mode

    def __str__(self) -> str:
        return f"{self.name} ({self.architecture}, driver {self.driver})"


def read_gpus(answer: str) -> list[Gpu]:
    """In the order of their indexes. A driver that does not work must not pass for no GPU."""
    rows = re.findall(_ROW, answer, re.M)
    status = "".join(lines("status", answer))
    if status == NO_DEVICE or (status in NO_DRIVER and not lines("card", answer)):
        return []
    if status or len(rows) < len(re.findall(_MEANS_A_GPU, answer, re.M)):
        said = " ".join(re.findall(r"^(?!boot |card |status ).+", answer, re.M))
        raise InfrastructureError(f"nvidia-smi does not work: {said}")
    return [
        Gpu(uuid, name, f"sm_{major}{minor}", driver, _mode(compute_mode, mig))
        for uuid, name, major, minor, driver, compute_mode, mig in rows
    ]


def _mode(compute_mode: str, mig: str) -> Mode:
    """A GPU that has no such setting says `[N/A]`."""
    if re.search("requires reset|GPU is lost|Unknown Error|ERR!", f"{compute_mode} {mig}"):
        return "error"
    if mig == "Enabled":
        return "MIG"
    if compute_mode == "Prohibited":
        return "prohibited"
    if compute_mode.startswith("Exclusive"):
        return "exclusive"
    return "default"


def read_cuda_version(banner: str) -> tuple[int, int]:
    """The latest that the driver supports. Driver 610 added `UMD` to the label."""
    found = re.search(r"CUDA (?:UMD )?Version *: *(\d+)\.(\d+)", banner)
    if not found:
        raise InfrastructureError(
            "nvidia-smi names no CUDA version, so a job would find no libcuda.so.1",
            "If the image sets NVIDIA_DRIVER_CAPABILITIES, that must include `compute`",
        )
    return int(found[1]), int(found[2])
