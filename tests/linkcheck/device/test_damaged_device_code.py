"""Damage never makes a file seem to have code that it lacks, and never stops the check."""

import re
import struct
from pathlib import Path

import binary_damage as damage
import pytest
from binary_damage import FATBIN, WRAPPER

HEADERS, FATBINS, TABLES = damage.section_headers, damage.fatbins, damage.elf_tables


def passing(shop, name, copies, **policy):
    """The copies that neither have an error on their device code nor are unreadable."""
    files = [f"out/{number}/{name}" for number in range(len(copies))]
    for file, data in zip(files, copies, strict=True):
        shop.write(file, data)
    with damage.reading_at_most(40 * sum(map(len, copies)) + (32 << 20)):
        findings = shop.check("out", files="*/*", **policy).findings
    for file in files:
        Path(file).unlink()
    assert {"unreadable", "cuarch"} <= {it["rule"] for it in findings}
    failed = {it["file"] for it in findings if it["rule"] in ("unreadable", "cuarch")}
    return [file for file in files if file not in failed]


@pytest.mark.parametrize(
    ("name", "lacks", "aim", "count"),
    [
        ("libone-lacks.a", "sm_90", FATBINS, 250),
        ("libone-lacks.a", "sm_90", HEADERS, 250),
        ("libone-lacks.a", "sm_90", TABLES, 150),
        ("libone-lacks.a", "sm_90", damage.archive_headers, 150),
        ("one-object-lacks", "sm_90", FATBINS, 40),
        ("one-object-lacks", "sm_90", HEADERS, 40),
        ("rdc-default-link", "sm_90", FATBINS, 40),
        ("first.compressed.o", "compute_90a", FATBINS, 150),
    ],
)
def test_no_damage_supplies_a_missing_architecture(cuda, shop, name, lacks, aim, count):
    original = (cuda / name).read_bytes()
    copies = list(damage.damaged(original, aim(original), name, count))
    assert passing(shop, name, copies, cuarch=lacks) == []


@pytest.mark.parametrize("sections", [True, False])
@pytest.mark.parametrize("name", ["libone.so", "librdc-linked.a"])
def test_heavy_damage_gives_findings_and_never_a_traceback(cuda, shop, name, sections):
    original = (cuda / name).read_bytes()
    places = [*FATBINS(original), *TABLES(original), *HEADERS(original)]
    if not sections and name.endswith(".so"):
        original = original[:40] + bytes(8) + original[48:]
    copies = list(damage.damaged(original, places, f"{name} {sections}", 100, most=5))
    machine = {"gpu": "sm_80", "driver_cuda": "12.4"}
    passing(shop, name, copies, cuarch=["sm_80", "compute_90"], runs_on=machine, cudart="none")


@pytest.mark.parametrize(
    ("offset", "value"),
    [
        pytest.param(0, b"junk", id="magic"),
        pytest.param(0, None, id="all wiped"),
        pytest.param(6, b"\0\0", id="header size"),
        pytest.param(8, b"\xff" * 8, id="size"),
        pytest.param(16, b"\1", id="machine code called PTX"),
        pytest.param(20, bytes(4), id="entry header size"),
        pytest.param(24, b"\xff" * 8, id="entry size"),
        pytest.param(44, bytes(4), id="no architecture"),
        pytest.param(44, b"\x50", id="another architecture"),
        pytest.param(80, bytes(128), id="image wiped"),
    ],
)
def test_a_corrupt_fatbin_is_unreadable_and_the_rest_are_checked(cuda, shop, offset, value):
    data = bytearray((cuda / "libsecond.sm_90.so").read_bytes())
    at = data.index(FATBIN) + offset
    value = value or bytes(16 + struct.unpack_from("<Q", data, at + 8)[0])
    data[at : at + len(value)] = value
    shop.write("lib/libcorrupt.so", bytes(data))
    shop.write("lib/libother.so", (cuda / "libsecond.sm_80.so").read_bytes())
    found = shop.check("lib", cuarch=["sm_90"]).findings
    assert sorted((it["file"], it["rule"]) for it in found) == [
        ("lib/libcorrupt.so", "unreadable"),
        ("lib/libother.so", "cuarch"),
    ]


@pytest.mark.parametrize("section", [".nv_fatbin", ".nvFatBinSegment", "__nv_relfatbin", ".rodata"])
def test_a_section_under_another_name_hides_nothing(cuda, shop, section):
    head, _, tail = (cuda / "rdc-default-link").read_bytes().rpartition(section.encode())
    shop.write("app", head + section.upper().encode() + tail)
    assert shop.check("app", cuarch="sm_90", cudart="none").errors == ["cuarch", "cudart"]


@pytest.mark.parametrize(("value", "rule"), [(b"junk", "unreadable"), (bytes(24), "cuarch")])
def test_a_wrong_device_link_is_not_excused_by_damage_to_its_wrapper(cuda, shop, value, rule):
    data = bytearray((cuda / "rdc-default-link").read_bytes())
    (at,) = (it.start() for it in re.finditer(re.escape(WRAPPER) + rb"\x02\0\0\0", bytes(data)))
    data[at : at + len(value)] = value
    shop.write("app", bytes(data))
    assert shop.check("app", cuarch="sm_90").errors == [rule]


def test_the_inputs_of_a_device_link_may_be_removed(cuda, shop):
    shop.run("objcopy", "--remove-section=__nv_relfatbin", cuda / "rdc", "app")
    assert shop.check("app", cuarch="sm_90").clean
