"""The machine and the tools that a run's figures belong to."""

import os
import platform
from importlib.metadata import version
from pathlib import Path

from benchmarks.bake import buildx
from benchmarks.race import NotDone, output_of


def describe() -> dict[str, str]:
    cpu = (line for line in Path("/proc/cpuinfo").read_text().splitlines() if "model name" in line)
    memory = os.sysconf("SC_PAGE_SIZE") * os.sysconf("SC_PHYS_PAGES")
    checkout = str(Path(__file__).parent)
    return {
        "cpu": next(cpu, platform.machine()).rpartition(": ")[2],
        "memory": f"{memory / 2**30:.0f} GiB",
        "load": f"{os.getloadavg()[0]:.2f}",
        "system": platform.freedesktop_os_release()["PRETTY_NAME"],
        "kernel": platform.release(),
        "python": platform.python_version(),
        "linkmatrix": version("linkmatrix"),
        "commit": _first_line("git", "-C", checkout, "describe", "--always", "--dirty"),
        "engine": _first_line("docker", "info", "--format={{.ServerVersion}}, {{.Driver}}"),
        "docker": _first_line("docker", "--version"),
        "buildx": _buildx_version(),
        "lddtree": _first_line("lddtree", "--version"),
        "readelf": _first_line("readelf", "--version"),
    }


def _buildx_version() -> str:
    """conda-forge's build does not know its own version, but its package's record does."""
    records = Path(buildx()[0]).resolve().parent.parent.glob("conda-meta/docker-buildx-*.json")
    return next((record.stem for record in records), None) or _first_line(*buildx(), "version")


def _first_line(*command: str) -> str:
    try:
        return output_of(*command).strip().partition("\n")[0]
    except (NotDone, OSError):
        return "unknown"
