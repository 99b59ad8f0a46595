import os
import random
import struct
import subprocess
import sys
import zipfile
from pathlib import Path

import binary_damage as damage
import pytest


@pytest.fixture
def samples(shop):
    shop.write("versions", "V1 { global: f; };")
    flags = ["-Wl,--version-script=versions,-z,noseparate-code,-rpath,$ORIGIN", "-s", "-lm"]
    library = shop.library("liba.so", "int getpid(void); int f(void) { return getpid(); }", *flags)
    shop.program("app", library, *flags[:2], calls=["f"])
    shop.compile("a_long_name_for_a_member.o", "int f(void) { return 1; }", "-c")
    shop.run("ar", "rc", "liba.a", "a_long_name_for_a_member.o")
    with zipfile.ZipFile("a.jar", "w", zipfile.ZIP_DEFLATED) as archive:
        archive.write("liba.so", "native/liba.so")
    return {name: Path(name).read_bytes() for name in ("liba.so", "app", "liba.a", "a.jar")}


def test_every_truncated_file_is_unreadable_and_the_rest_are_still_checked(shop, samples):
    rng, cut = random.Random(1), set()
    for name, data in samples.items():
        shortest = 4 if name == "app" else 0  # a program shows what it is by its magic alone
        for size in [shortest, 5, 63, len(data) - 2, *rng.sample(range(9, len(data) - 1), 40)]:
            shop.write(f"out/{size}/{name}", data[:size])
            cut.add(f"out/{size}/{name}")
    shop.library("out/libwhole.so", "", "-Wl,-z,execstack")
    findings = {(it["rule"], it["file"]) for it in shop.check("out").findings}
    assert findings == {("exec-stack", "out/libwhole.so")} | {("unreadable", it) for it in cut}


def scramble(shop, samples, seed, count):
    for name, original in samples.items():
        places = [*damage.elf_tables(original), *damage.archive_headers(original)] * 4
        places += [*damage.section_headers(original), *[(0, len(original))] * 8]
        for number, data in enumerate(damage.damaged(original, places, seed, count // 4, most=4)):
            shop.write(f"out/{name}{number}/{name}", data)
            if name == "liba.so":
                shop.write(f"out/{name}{number}/app", samples["app"])
    with damage.reading_at_most(count << 20):
        verdict = shop.check("out", max_versions={"GLIBC": "2.28"}, allow_exports="f")
    assert "unreadable" in verdict.errors
    assert verdict.files
    assert shop.command("inspect", "out")[0] == 1


def test_scrambled_files_give_findings_and_never_a_traceback(shop, samples):
    scramble(shop, samples, 0, 500)


@pytest.mark.long
@pytest.mark.parametrize("seed", range(1, 3))
def test_many_more_scrambled_files(shop, samples, seed):
    scramble(shop, samples, seed, 3000)


def test_a_library_that_is_only_a_text_pointer_is_unreadable(shop):
    shop.write("out/liba.so.1", "version 1\noid sha256:0\nsize 1\n")
    assert shop.check("out").errors == ["unreadable"]


def test_an_archive_with_a_wiped_member_is_unreadable(shop, samples):
    shop.write("out/liba.a", samples["liba.a"].replace(b"\x7fELF", bytes(4)))
    assert "an object's name but no ELF header" in shop.check("out").text


@pytest.mark.parametrize(
    "head", [b"__CLANG_OFFLOAD_BUNDLE__", b"CCOB", struct.pack("<I", 0xBA55ED50), b"BC\xc0\xde"]
)
def test_an_archive_member_of_device_code_or_bitcode_is_passed_over(shop, head):
    host, device = shop.compile("host.o", "int f;", "-c"), shop.write("device.o", head + bytes(64))
    shop.run("ar", "rcS", "liba.a", host, device)
    assert shop.check("liba.a").clean


def test_an_archive_member_that_swallows_the_next_is_unreadable(shop):
    first, second = (shop.compile(f"{name}.o", f"int {name};", "-c") for name in "ab")
    shop.run("ar", "rc", "liba.a", first, second)
    size, both = first.stat().st_size, first.stat().st_size + 60 + second.stat().st_size
    shop.write("liba.a", Path("liba.a").read_bytes().replace(b"%-10d`" % size, b"%-10d`" % both, 1))
    assert "a member that is not there" in shop.check("liba.a").text


@pytest.mark.parametrize("shifted", ["the headers", "their names"])
def test_an_object_whose_sections_are_out_of_place_is_unreadable(shop, shifted):
    data = bytearray(shop.compile("a.o", "int f;", "-c").read_bytes())
    headers, names = struct.unpack_from("<Q14xH", data, 40)
    at, step = (40, 8) if shifted == "the headers" else (headers + 64 * names + 24, 1)
    struct.pack_into("<Q", data, at, struct.unpack_from("<Q", data, at)[0] - step)
    shop.write("a.o", data)
    assert shop.check("a.o").errors == ["unreadable"]


def test_a_library_that_calls_itself_a_core_dump_is_unreadable(shop, samples):
    for name in ("liba.so", "core"):
        shop.write(f"out/{name}", samples["liba.so"][:16] + b"\4" + samples["liba.so"][17:])
    assert [it["file"] for it in shop.check("out").findings] == ["out/liba.so"]


@pytest.mark.parametrize(
    ("count", "says"), [(200, "segments overlap"), (257, "more than 256 loadable segments")]
)
def test_segments_that_would_be_searched_without_end_are_refused(shop, samples, count, says):
    data = bytearray(samples["app"])
    struct.pack_into("<Q", data, 32, len(data))
    struct.pack_into("<H", data, 56, count)
    shop.write("app", data + struct.pack("<II6Q", 1, 6, 0, 0, 0, len(data), 0, 0) * count)
    assert says in shop.check("app").text


def test_sections_past_the_limit_are_refused(shop, samples):
    data = bytearray(samples["app"])
    struct.pack_into("<H", data, 60, 0)  # the count is then in the first section
    struct.pack_into("<Q", data, struct.unpack_from("<Q", data, 40)[0] + 32, 1_000_001)
    os.truncate(shop.write("app", data), 1 << 27)
    assert "more than 1000000 sections" in shop.check("app").text


def test_names_that_overlap_to_gigabytes_are_refused(shop):
    source = "".join(f".globl s{n}\ns{n}:\n" for n in range(3000)) + "x" * 500_000 + ":\n"
    shop.run("as", "--noexecstack", "-o", "a.o", stdin=source)
    assert shop.check("a.o").clean
    data = bytearray(Path("a.o").read_bytes())
    strings = data.index(b"x" * 99) - 1  # local names come first, after the global symbols
    for at in range(strings - 3000 * 24, strings, 24):
        struct.pack_into("<I", data, at, 1)
    shop.write("a.o", data)
    assert "names of the symbol table are corrupt" in shop.check("a.o").text


def test_a_run_path_past_the_limit_is_refused(shop):
    shop.library("liba.so", "", "-Wl,-rpath," + ":".join(f"/{number}" for number in range(2001)))
    assert "more than 2000 libraries or folders" in shop.check("liba.so").text


def test_odd_names_stay_text(shop):
    library = shop.library("liba.so", "", "-Wl,-rpath,\x1b[2Jlib")
    shop.write(os.fsdecode(b"out/caf\xe9 [1].so"), library.read_bytes())
    assert shop.check("out").files == ["out/caf\\xe9 [1].so"]
    for command in ("check", "inspect"):
        assert "\\x1b[2Jlib" in shop.command(command, "out")[1]


PEAK = """
import re, sys
from linkmatrix.cli import main
status = main(sys.argv[1:])
print(re.search(r"VmHWM:\\s*(\\d+)", open("/proc/self/status").read())[1])
sys.exit(status)
"""


def test_a_library_of_a_gigabyte_is_checked_in_under_150_megabytes(shop):
    """With as many symbols as the largest machine-learning libraries have."""
    symbols = (f"_ZN9framework9operators14implementationILi{n}EE7computeEv" for n in range(100_000))
    source = "".join(f".globl {name}\n{name}: ret\n" for name in symbols)
    # Among .rodata, the linker gives these bytes room in the file, though the object has none.
    source += f'.section .rodata\n.byte 1\n.section .rodata.big, "a", @nobits\n.skip {1 << 30}\n'
    shop.run("as", "--noexecstack", "-o", "big.o", stdin=source)
    shop.run("ld", "-shared", "-o", "libbig.so", "big.o")
    try:
        assert Path("libbig.so").stat().st_size > 1 << 30
        shop.write("policy.yaml", "{cudart: none, allow_exports: _ZN9framework*}")
        command = [sys.executable, "-c", PEAK, "check", "libbig.so", "--policy", "policy.yaml"]
        done = subprocess.run(command, capture_output=True, text=True, check=True)
    finally:
        Path("libbig.so").unlink()
    assert int(done.stdout.split()[-1]) * 1024 < 150e6
