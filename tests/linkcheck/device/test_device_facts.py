import re
import struct
import tracemalloc

import pytest
from binary_damage import FATBIN, WRAPPER
from cuobjdump_oracle import architectures_by_cuobjdump, architectures_read

from linkmatrix.linkcheck.loader.inventory import read_binaries


def facts_of(path):
    (binary,) = read_binaries(path).binaries
    return binary.device


def test_every_image_agrees_with_cuobjdump(cuda, images):
    names = ["compressed", "arch_sm_80", "compute_90a", "linked-by-nvcc", "one-object-lacks"]
    names += ["libstripped.so", "libtwo.a", "librdc.a", "libcudadevrt.a", "first.arch.o"]
    listed = architectures_by_cuobjdump(images, cuda.folder, names, cuda.version)
    assert {name: architectures_read(cuda / name) for name in names} == listed


@pytest.mark.parametrize(
    ("name", "cudart", "device_code"),
    [
        ("arch_sm_80", "static", ["compute_80", "sm_80"]),
        ("compressed", "static", ["compute_120f", "sm_100f", "sm_90a"]),
        ("linked-by-nvcc", "static", ["sm_90"]),
        ("shared-runtime", "shared", ["sm_90"]),
        ("libone-lacks.a", "none", ["sm_80", "sm_90"]),
        ("one-runtime", "none", []),
    ],
)
def test_inspect_shows_the_runtime_and_the_architectures(cuda, shop, name, cudart, device_code):
    (file,) = shop.inspect(cuda / name)
    assert (file["cudart"], sorted(file["device_code"])) == (cudart, device_code)


@pytest.mark.parametrize("name", ["libstripped.so", "shared-runtime", "libcudart.so"])
def test_the_runtimes_major_version_is_known(cuda, name):
    assert facts_of((cuda / name).resolve()).cudart_major == int(cuda.version.split(".")[0])


def test_ptx_carries_the_version_of_its_language(cuda):
    ((image,),) = [fatbin.images for fatbin in facts_of(cuda / "compute_80").fatbins]
    assert image.version == {"12.9": (8, 8), "13.2": (9, 2)}[cuda.version]


@pytest.mark.parametrize(
    "name", ["one-object-lacks", "linked-by-nvcc", "rdc", "lto", "fully-static", "libone.so"]
)
def test_removing_the_section_headers_changes_no_fact(cuda, shop, name):
    def summary(facts):
        fatbins = sorted((f.images, f.empty, f.role == "linked") for f in facts.fatbins)
        return fatbins, facts.cudart, facts.cudart_major, facts.exported_kernels

    bare = shop.write("bare", (cuda / name).read_bytes())
    shop.drop_section_headers("bare")
    assert facts_of(bare).fatbins
    assert summary(facts_of(bare)) == summary(facts_of(cuda / name))


def test_pointers_that_stand_only_in_relocations_are_followed(cuda, shop):
    """As lld links."""
    data = bytearray((cuda / "rdc").read_bytes())
    for wrapper in re.finditer(re.escape(WRAPPER) + rb"[\1\2]\0\0\0", bytes(data)):
        data[wrapper.end() : wrapper.end() + 8] = bytes(8)
    assert facts_of(shop.write("rdc", bytes(data))) == facts_of(cuda / "rdc")


def test_a_gigabyte_of_device_code_is_read_in_little_memory(cuda, shop):
    """One fatbin's image is stretched over a hole, and the section is moved there."""
    original = (cuda / "libsecond.sm_90.so").read_bytes()
    start, stretched = original.index(FATBIN), 1 << 30
    (size,) = struct.unpack_from("<Q", original, start + 8)
    fatbin = bytearray(original[start : start + 16 + size])
    struct.pack_into("<Q", fatbin, 8, stretched)
    struct.pack_into("<Q", fatbin, 24, stretched - struct.unpack_from("<I", fatbin, 20)[0])
    old, new = (
        struct.pack("<QQ", start, 16 + size),
        struct.pack("<QQ", len(original), 16 + stretched),
    )
    head, _, tail = original.rpartition(old)
    library = shop.write("libhuge.so", head + new + tail + fatbin)
    with library.open("r+b") as file:
        file.truncate(len(original) + 16 + stretched)

    tracemalloc.start()
    facts = facts_of(library)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert head
    assert facts.device_code == ("sm_90",)
    assert peak < 16 << 20
