"""SYCL's tables, laid out by gcc as DPC++ lays them out. test_sycl.py has the real compiler."""

import random

import pytest

from linkmatrix.linkcheck.inventory import read_binaries

TABLES = """
struct property { const char *name; void *value; unsigned type; unsigned long size; };
struct set { const char *name; const struct property *begin, *end; };
static const struct property misc[] = {{"optLevel", 0, 1, 2}}, symbols[] = {%s};
static const struct set sets[] = {
  {"SYCL/misc properties", misc, misc + 1},
  {"SYCL/%s symbols", symbols, symbols + sizeof symbols / sizeof *symbols},
};
void __sycl_register_lib(const void *);
__attribute__((constructor)) static void start(void) { __sycl_register_lib(sets); }
int main(void) { return 0; }
"""
LINK = ["-L.", "-lsycl", "-Wl,-rpath,$ORIGIN"]


def image(direction, *names):
    return TABLES % (",".join(f'{{"{name}", 0, 1, 1}}' for name in names), direction)


@pytest.fixture
def sycl(shop):
    shop.library("libsycl.so", "void __sycl_register_lib(const void *sets) {}")
    shop.library("libgives.so", image("exported", "_Z3onei", "_Z3twoi"), *LINK)
    return shop


@pytest.mark.parametrize("sections", [True, False])
@pytest.mark.parametrize("flag", ["-pie", "-no-pie", "-Wl,-z,pack-relative-relocs"])
def test_imports_resolve_against_every_image_in_the_process(sycl, flag, sections):
    sycl.compile("whole", image("imported", "_Z3onei"), flag, "-lgives", *LINK)
    sycl.compile("short", image("imported", "_Z3onei", "_Z5threei"), flag, "-lgives", *LINK)
    for name in () if sections else ("whole", "short", "libgives.so"):
        sycl.drop_section_headers(name)
    assert sycl.check("whole").clean
    verdict = sycl.check("short")
    assert verdict.errors == ["sycl-unresolved-import"]
    assert "symbol _Z5threei, which" in verdict.text


def test_a_library_may_import_from_the_program_that_loads_it(sycl):
    sycl.library("libtakes.so", image("imported", "_Z3twoi"), *LINK)
    sycl.compile("app", image("exported", "_Z3twoi"), *LINK)
    assert sycl.check("libtakes.so").errors == ["sycl-unresolved-import"]
    assert sycl.check("libtakes.so", loaded_by=["app"]).clean


def test_the_import_of_a_needed_library_counts(sycl):
    sycl.library("libtakes.so", image("imported", "_Z4nonei"), *LINK)
    sycl.program("app", "-ltakes", *LINK)
    assert "app -> libtakes.so imports" in sycl.check(".", files=["app"]).text


def test_a_provided_library_excuses_only_what_it_may_export(sycl):
    sycl.compile("app", image("imported", "_Z5threei"), "-lgives", *LINK)

    def verdict(*provided):
        findings = sycl.check("app", provided=["libsycl.so", *provided]).findings
        return [it["severity"] for it in findings if it["rule"] == "sycl-unresolved-import"]

    (sycl.folder / "libsycl.so").unlink()
    assert verdict() == ["error"]
    (sycl.folder / "libgives.so").unlink()
    assert verdict("libgives.so") == ["warning"]
    assert verdict({"library": "libgives.so", "symbols": ["_Z3one*"]}) == ["error"]
    assert verdict({"library": "libgives.so", "symbols": ["_Z5three*"]}) == []


def test_damage_to_the_tables_never_crashes_the_reader(sycl):
    original = (sycl.folder / "libgives.so").read_bytes()
    used = [offset for offset in range(64, len(original) - 8) if any(original[offset : offset + 8])]
    generator, outcomes = random.Random(3), set()
    for _ in range(1000):
        data = bytearray(original)
        for offset in generator.sample(used, 4):
            data[offset] = generator.choice([0, 0xFF, generator.randrange(256)])
        contents = read_binaries(sycl.write("damaged.so", bytes(data)))
        outcomes.update(binary.device.sycl_exports for binary in contents.binaries)
        outcomes.update(why for why in contents.unreadable.values() if "SYCL" in why)
    assert ("_Z3onei", "_Z3twoi") in outcomes
    assert any("property set" in outcome for outcome in outcomes)
