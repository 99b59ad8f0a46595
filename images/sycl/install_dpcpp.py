"""Install conda-forge's DPC++ compiler and OpenCL CPU device, to work with Debian's gcc.

Usage: install_dpcpp.py VERSION ROOT
"""

import asyncio
import os
import re
import sys
from pathlib import Path

from rattler import Channel, ChannelConfig, MatchSpec, VirtualPackage, install, solve

PACKAGES = ["dpcpp_impl_linux-64", "intel-opencl-rt"]
DEBIAN_HAS = re.compile(
    r"libgcc.*|libstdcxx.*|libgomp|_.*_mutex|(binutils_impl|ld_impl|sysroot|kernel-headers)_.*"
)
# Half a gigabyte of tools that no compilation calls.
UNUSED = ["clang-include-fixer", "clang-tidy", "clangd", "llvm-dwp", "llvm-profgen", "modularize"]


async def fetch(version: str, root: Path) -> None:
    mirror = os.environ.get("CONDA_CHANNEL_ALIAS")
    config = ChannelConfig(mirror.rstrip("/") + "/") if mirror else ChannelConfig()
    records = await solve(
        [Channel("conda-forge", config)],
        [f"{package}={version}" for package in PACKAGES],
        virtual_packages=VirtualPackage.detect(),
        constraints=[MatchSpec(pin) for pin in os.environ.get("LINKMATRIX_CONDA_PINS", "").split()],
    )
    wanted = [record for record in records if not DEBIAN_HAS.fullmatch(record.name.normalized)]
    print("Installing", *sorted(record.file_name for record in wanted), sep="\n  ")
    await install(wanted, target_prefix=root, show_progress=False)


def use_debians_gcc(root: Path) -> None:
    (gcc,) = Path("/usr/lib/gcc/x86_64-linux-gnu").iterdir()
    for configuration in (root / "bin").glob("*.cfg"):
        configuration.unlink()
    for driver in ("icx", "icpx"):
        (root / f"bin/{driver}.cfg").write_text(f"--gcc-install-dir={gcc}\n--sysroot=/\n")


if __name__ == "__main__":
    dpcpp_root = Path(sys.argv[2])
    asyncio.run(fetch(sys.argv[1], dpcpp_root))
    use_debians_gcc(dpcpp_root)
    for tool in UNUSED:
        (dpcpp_root / "bin/compiler" / tool).unlink(missing_ok=True)
