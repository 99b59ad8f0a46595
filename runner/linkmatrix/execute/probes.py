"""The scripts that ask a machine for its hardware, and what their answers mean.

They use bash alone, since they run in the user's image.
"""

import re
from dataclasses import dataclass

from linkmatrix.errors import InfrastructureError

# A card that the desktop's free driver or a virtual machine holds is not there for CUDA.
GPUS = """
for card in /sys/bus/pci/devices/*; do
  [[ -e $card/vendor && $(<"$card/vendor") == 0x10de && $(<"$card/class") == 0x03* ]] || continue
  slot=${card##*/} drivers=/sys/bus/pci/drivers
  [[ -e $drivers/nouveau/$slot || -e $drivers/vfio-pci/$slot ]] || echo "card $slot"
done
command -v nvidia-smi >/dev/null || exit 0
nvidia-smi --query-gpu=uuid,name,compute_cap,driver_version --format=csv,noheader ||
  echo "status $?"
"""
NO_DEVICE, NO_DRIVER = "6", ("9", "12")  # exit statuses of nvidia-smi
# Of one that has fallen off the bus it says the second, and may go on to list the others.
MEANS_A_GPU = "^GPU-|^Unable to determine the device handle"

# Node type 1 is InfiniBand's channel adapter, as RoCE's and Omni-Path's are too. iWARP connects
# only through rdma_cm and EFA has no reliable connections, so plain verbs programs fail on them.
ADAPTERS = """
for port in /sys/class/infiniband/*/ports/*; do
  [[ -e $port/state ]] || continue
  device=${port%/ports/*} kind=other
  [[ $(<"$device/node_type") != 1:* ]] || kind=port
  echo "$kind ${device##*/} $(<"$port/state")"
done
"""

DEVICE_FILES = """
for path in {paths}; do
  [[ -e $path ]] || echo "missing $path"
  for file in "$path" "$path"/uverbs* "$path"/bxi*; do
    [[ ! -c $file ]] || [[ -r $file && -w $file ]] || echo "denied $file"
  done
done
echo "memlock $(ulimit -l)"
"""

CPU = """
while IFS= read -r line; do
  [[ ! $line =~ ^(model\\ name|cpu|CPU\\ part)[[:space:]]*:\\ *(.*) ]] ||
    echo "cpu ${BASH_REMATCH[2]}"
done </proc/cpuinfo
"""


@dataclass(frozen=True)
class Gpu:
    uuid: str
    name: str
    architecture: str
    driver: str

    def __str__(self) -> str:
        return f"{self.name} ({self.architecture}, driver {self.driver})"


def lines(word: str, answer: str) -> list[str]:
    """The rest of each line that begins with the word."""
    return re.findall(rf"^{word} (.*?)\s*$", answer, re.M)


def read_gpus(answer: str) -> list[Gpu]:
    """A driver that is there and does not work is an error: it must not pass for no GPU."""
    found = re.findall(r"^(GPU-\S+), (.+), (\d+)\.(\d+), (\S+)\s*$", answer, re.M)
    status = "".join(lines("status", answer))
    if status == NO_DEVICE or (status in NO_DRIVER and not lines("card", answer)):
        return []
    if status or len(found) < len(re.findall(MEANS_A_GPU, answer, re.M)):
        said = " ".join(re.findall(r"^(?!card |status ).+", answer, re.M))
        raise InfrastructureError(f"nvidia-smi does not work: {said}")
    return [Gpu(uuid, name, f"sm_{a}{b}", driver) for uuid, name, a, b, driver in found]


def read_ports(answer: str) -> dict[str, bool]:
    """For each InfiniBand, RoCE or Omni-Path device, whether it has an active port."""
    active: dict[str, bool] = {}
    for device, *_, state in map(str.split, lines("port", answer)):
        active[device] = active.get(device, False) or state == "ACTIVE"
    return active
