"""Solve and install packages of conda-forge where there is no conda or micromamba.

Usage: conda_create.py PREFIX PACKAGE...
"""

import asyncio
import os
import re
import sys
from pathlib import Path

from rattler import Channel, ChannelConfig, MatchSpec, VirtualPackage, install, solve


async def create(prefix: Path, packages: list[str], leave_out: re.Pattern | None = None) -> None:
    """A dependency whose whole name matches `leave_out` is solved for, but not installed."""
    mirror = os.environ.get("CONDA_CHANNEL_ALIAS")
    config = ChannelConfig(mirror.rstrip("/") + "/") if mirror else ChannelConfig()
    pins = os.environ.get("LINKMATRIX_CONDA_PINS", "").split()
    records = await solve(
        [Channel("conda-forge", config)],
        packages,
        virtual_packages=VirtualPackage.detect(),
        constraints=[MatchSpec(pin) for pin in pins],
    )
    if leave_out:
        records = [record for record in records if not leave_out.fullmatch(record.name.normalized)]
    print("Installing", *sorted(record.file_name for record in records), sep="\n  ")
    await install(records, target_prefix=prefix, show_progress=False)


def finish() -> None:
    """Exits with status 0. py-rattler 0.30 often crashes while Python shuts down."""
    sys.stdout.flush()
    os._exit(0)


if __name__ == "__main__":
    asyncio.run(create(Path(sys.argv[1]), sys.argv[2:]))
    finish()
