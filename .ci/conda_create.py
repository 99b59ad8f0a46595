"""Install a package of conda-forge where there is no micromamba.

Usage: conda_create.py PREFIX PACKAGE
"""

import asyncio
import os
import sys

from rattler import Channel, ChannelConfig, VirtualPackage, install, solve


async def create(prefix: str, package: str) -> None:
    mirror = os.environ.get("CONDA_CHANNEL_ALIAS")
    config = ChannelConfig(mirror.rstrip("/") + "/") if mirror else ChannelConfig()
    channel = Channel("conda-forge", config)
    records = await solve([channel], [package], virtual_packages=VirtualPackage.detect())
    await install(records, target_prefix=prefix, show_progress=False)


if __name__ == "__main__":
    asyncio.run(create(*sys.argv[1:]))
