"""How many images of each architecture a binary holds, by cuobjdump and by linkmatrix."""

import re
from collections import Counter

from linkmatrix.linkcheck.loader.inventory import read_binaries


def architectures_by_cuobjdump(images, folder, names, cuda):
    script = "".join(
        f"for kind in elf ptx; do cuobjdump -all -l$kind {name} || true; done > {name}.listed\n"
        for name in names
    )
    images.run("cuda", script, folder, cuda=cuda)
    return {name: _count((folder / f"{name}.listed").read_text()) for name in names}


def _count(listing):
    # It lists a few old cubins of cuBLAS as sm_50a or sm_61a; the suffix exists only from sm_90.
    listing = re.sub(r"(\.sm_[5-8]\d)a\.", r"\1.", listing)
    found = re.findall(r"\.sm_(\d+a?)f?\.(cubin|ptx)$", listing, re.MULTILINE)
    assert found, listing
    return Counter(f"{'sm' if kind == 'cubin' else 'compute'}_{number}" for number, kind in found)


def architectures_read(path):
    """Without the suffix f, which cuobjdump leaves out, and without LTO code."""
    (binary,) = read_binaries(path).binaries
    fatbins = [fatbin for part in binary.parts for fatbin in part.device.fatbins]
    names = (str(image.architecture) for fatbin in fatbins for image in fatbin.images)
    return Counter(name.removesuffix("f") for name in names if not name.startswith("lto"))
