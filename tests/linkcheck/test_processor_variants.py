"""A library in glibc-hwcaps stands in for the plain one, but only on newer processors."""

import subprocess

import pytest

VARIANT = "glibc-hwcaps/x86-64-v2/libx.so.1"


@pytest.mark.parametrize(("defines", "errors"), [("f", []), ("stale", ["undefined-symbol"])])
def test_a_variant_is_judged_as_the_real_loader_finds_it(shop, defines, errors):
    shop.library("lib/libx.so.1")
    shop.program("app", "lib/libx.so.1", "-Wl,-rpath,$ORIGIN/lib", calls=["f"])
    shop.library(f"lib/{VARIANT}", f"int {defines}(void) {{ return 0; }}")
    verdict = shop.check("app")
    assert verdict.errors == errors
    assert ("glibc-hwcaps/x86-64-v2: app uses f," in verdict.text) == bool(errors)
    assert bool(subprocess.run(["./app"], capture_output=True).returncode) == bool(errors)


def test_a_variant_does_not_make_up_for_the_plain_library(shop):
    shop.library(f"lib/{VARIANT}")
    shop.program("app", f"lib/{VARIANT}", "-Wl,-rpath,$ORIGIN/lib", calls=["f"])
    assert shop.check("app").errors == ["unresolved-library"]


def test_a_fault_of_every_processor_is_told_once(shop):
    shop.library("lib/libx.so.1")
    shop.library(f"lib/{VARIANT}")
    shop.program("app", "lib/libx.so.1", "-Wl,-rpath,$ORIGIN/lib,-z,execstack")
    assert [it["rule"] for it in shop.check("app").findings] == ["exec-stack"]


def test_a_variant_in_the_cache_counts(shop):
    shop.library("root/opt/x/libx.so.1", "int f(void) { return 0; }", "-nostdlib")
    source = "int f(void); int g(void) { return f(); }"
    shop.library("liba.so", source, "-nostdlib", "root/opt/x/libx.so.1")
    shop.write("root/etc/ld.so.conf", "/opt/x\n")
    for defines, errors in (("f", []), ("stale", ["undefined-symbol"])):
        shop.library(f"root/opt/x/{VARIANT}", f"int {defines}(void) {{ return 0; }}", "-nostdlib")
        shop.run("/sbin/ldconfig", "-r", "root")
        assert shop.check("liba.so", "--root", "root").errors == errors
