"""Install conda-forge's CUDA compiler in the layout of NVIDIA's own toolkit.

Usage: install_cuda.py VERSION ROOT
"""

import asyncio
import re
import shutil
import sys
from pathlib import Path

from conda_create import create, finish
from rattler import Platform

PACKAGES = [
    f"cuda-cccl_{Platform.current()}",
    "cuda-cudart-dev",
    "cuda-cudart-static",
    "cuda-cuobjdump",
    "cuda-driver-dev",
    f"cuda-nvcc-dev_{Platform.current()}",
    "cuda-nvcc-tools",
    "cuda-nvml-dev",
    "cuda-nvvm-impl",
]

# Debian's are used instead: conda's would shadow them in every program linked against this root.
GCC_RUNTIME = re.compile(r"libgcc.*|libstdcxx.*|libgomp|_openmp_mutex|_libgcc_mutex")


async def fetch(version: str, root: Path) -> None:
    await create(root, [f"cuda-version={version}", *PACKAGES], leave_out=GCC_RUNTIME)


def lay_out(root: Path) -> None:
    (target,) = (root / "targets").iterdir()
    shutil.move(root / "lib/pkgconfig", target / "lib/pkgconfig")
    # lib/ repeats the target's libraries, and a second libcuda.so breaks Open MPI's configure.
    shutil.rmtree(root / "lib")
    # With this tag, backup tools and `tar --exclude-caches` would drop the toolkit.
    (root / "CACHEDIR.TAG").unlink(missing_ok=True)
    (root / "include").symlink_to(target.relative_to(root) / "include")
    (root / "lib64").symlink_to(target.relative_to(root) / "lib")


def agree_with_glibc(root: Path) -> None:
    """glibc 2.41 declares sinpi and cospi as noexcept; CUDA 12 does not, so no .cu compiles."""
    if "sinpi" not in next(Path("/usr/include").glob("*/bits/mathcalls.h")).read_text():
        return
    header = root / "include/crt/math_functions.h"
    declaration = re.compile(r"^(extern .* (?:sin|cos)pif?\((?:double|float) x\));$", re.MULTILINE)
    header.write_text(declaration.sub(r"\1 noexcept(true);", header.read_text()))


if __name__ == "__main__":
    cuda_root = Path(sys.argv[2])
    asyncio.run(fetch(sys.argv[1], cuda_root))
    lay_out(cuda_root)
    agree_with_glibc(cuda_root)
    finish()
