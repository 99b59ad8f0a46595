import os
import random
import subprocess
import sys
import zipfile
from pathlib import Path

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
    rng = random.Random(seed)
    for number in range(count):
        name = rng.choice(list(samples))
        data = bytearray(samples[name])
        busy = [at for at, byte in enumerate(data) if byte]
        for at in rng.sample(rng.choice([busy, busy[:300], busy[-400:]]), rng.choice([1, 2, 8])):
            junk = rng.choice(
                [b"\0", b"\xff" * 8, b"\x7f", b"/", rng.randbytes(1), rng.randbytes(4)]
            )
            data[at : at + len(junk)] = junk
        shop.write(f"out/{number}/{name}", bytes(data))
        if name == "liba.so":
            shop.write(f"out/{number}/app", samples["app"])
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
