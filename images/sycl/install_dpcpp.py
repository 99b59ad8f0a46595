"""Install conda-forge's DPC++ compiler and OpenCL CPU device, to work with Debian's gcc.

Usage: install_dpcpp.py VERSION ROOT
"""

import asyncio
import re
import sys
from pathlib import Path

from conda_create import create, finish

PACKAGES = ["dpcpp_impl_linux-64", "intel-opencl-rt"]
DEBIAN_HAS = re.compile(
    r"libgcc.*|libstdcxx.*|libgomp|_.*_mutex|(binutils_impl|ld_impl|sysroot|kernel-headers)_.*"
)
# Half a gigabyte of tools that no compilation calls.
UNUSED = ["clang-include-fixer", "clang-tidy", "clangd", "llvm-dwp", "llvm-profgen", "modularize"]


def use_debians_gcc(root: Path) -> None:
    (gcc,) = Path("/usr/lib/gcc/x86_64-linux-gnu").iterdir()
    for configuration in (root / "bin").glob("*.cfg"):
        configuration.unlink()
    for driver in ("icx", "icpx"):
        (root / f"bin/{driver}.cfg").write_text(f"--gcc-install-dir={gcc}\n--sysroot=/\n")


if __name__ == "__main__":
    dpcpp_root = Path(sys.argv[2])
    packages = [f"{package}={sys.argv[1]}" for package in PACKAGES]
    asyncio.run(create(dpcpp_root, packages, leave_out=DEBIAN_HAS))
    use_debians_gcc(dpcpp_root)
    for tool in UNUSED:
        (dpcpp_root / "bin/compiler" / tool).unlink(missing_ok=True)
    finish()
