"""Other processors, other ways to link, and files that were stripped to the bone."""

import pytest

TRIPLETS = {"x86_64": "x86_64", "aarch64": "aarch64", "ppc64le": "powerpc64le"}
PREAMBLE = {"ppc64le": ".abiversion 2\n"}
CALL = {"x86_64": "call {}@PLT\n", "aarch64": "bl {}\n", "ppc64le": "bl {}\nnop\n"}


def assemble(shop, machine, path, defines, calls=(), *flags):
    tool = f"{TRIPLETS[machine]}-linux-gnu-"
    source = PREAMBLE.get(machine, "") + f".globl {defines}\n.type {defines}, %function\n"
    source += f"{defines}: nop\n" + "".join(CALL[machine].format(name) for name in calls)
    shop.run(f"{tool}as", "--noexecstack", "-o", "one.o", stdin=source)
    shop.write(path, "")
    soname = path.rpartition("/")[2]
    shop.run(f"{tool}ld", "-shared", "-soname", soname, "-o", path, "one.o", *flags)


@pytest.mark.parametrize("machine", TRIPLETS)
@pytest.mark.parametrize("hash_style", ["gnu", "sysv"])
@pytest.mark.parametrize("bare", [False, True], ids=["whole", "no-sections"])
def test_each_machine_is_read_and_resolved(shop, machine, hash_style, bare):
    style = f"--hash-style={hash_style}"
    shop.write("versions", "V1 { global: *; };")
    assemble(shop, machine, "lib/libb.so", "b", [], style, "--version-script=versions")
    flags = [style, "lib/libb.so", "-rpath", "$ORIGIN/lib"]
    assemble(shop, machine, "libgood.so", "a", ["b"], *flags)
    assemble(shop, machine, "libbad.so", "a", ["b", "c"], *flags, "-z", "execstack")
    for path in ["lib/libb.so", "libgood.so", "libbad.so"] if bare else []:
        shop.drop_section_headers(path)

    (facts,) = shop.inspect("libgood.so")
    assert (facts["machine"], facts["soname"]) == (machine, "libgood.so")
    assert (facts["exports"], facts["imports"], facts["version_needs"]) == (["a"], ["b"], ["V1"])
    assert shop.check("libgood.so").clean
    verdict = shop.check("libbad.so")
    assert verdict.errors == ["exec-stack", "undefined-symbol"]
    assert "uses c," in verdict.text


@pytest.mark.parametrize("machine", ["aarch64", "ppc64le"])
def test_a_foreign_root_is_searched_and_this_machines_library_is_passed_over(shop, machine):
    assemble(shop, "x86_64", "libb.so", "b")
    assemble(shop, machine, "sdk/libb.so", "b")
    assemble(shop, machine, "liba.so", "a", ["b"], "sdk/libb.so", "-rpath", "$ORIGIN")
    assert f"libb.so is for x86_64, not {machine}" in shop.check("liba.so").text
    assemble(shop, machine, f"root/usr/lib/{TRIPLETS[machine]}-linux-gnu/libb.so", "b")
    assert shop.check("liba.so", "--root", "root").clean


def test_a_32_bit_library_is_read_and_passed_over(shop):
    shop.library("sdk/libb.so")
    shop.library("liba.so", "", "sdk/libb.so", "-Wl,-rpath,$ORIGIN/lib32:$ORIGIN/sdk")
    shop.library("lib32/libb.so", "int g(void); int f(void) { return g(); }", "-m32", "-nostdlib")
    (facts,) = shop.inspect("lib32")
    assert (facts["machine"], facts["exports"], facts["imports"]) == ("i386", ["f"], ["g"])
    assert shop.check("liba.so").clean


def test_stripping_and_dropping_the_sections_change_no_fact(shop):
    shop.program("app", "-lm", "-Wl,-rpath,/opt/lib", calls=["getpid"])
    (whole,) = shop.inspect("app")
    assert "getpid" in whole["imports"]
    shop.run("strip", "app")
    assert shop.inspect("app") == [whole]
    shop.drop_section_headers("app")
    assert shop.inspect("app") == [whole]


def test_a_library_that_exports_nothing_still_shows_its_imports(shop):
    source = "int g(void); __attribute__((constructor)) static void f(void) { g(); }"
    shop.library("liba.so", source, "-Wl,--hash-style=gnu")
    assert "uses g," in shop.check("liba.so").text


def test_symbols_agree_with_nm_on_the_c_plus_plus_library(shop):
    library = shop.run("g++", "-print-file-name=libstdc++.so.6").strip()
    rows = [line.split()[-2:] for line in shop.run("nm", "-D", library).splitlines()]
    (facts,) = shop.inspect(library)
    assert set(facts["exports"]) == {n.partition("@")[0] for kind, n in rows if kind not in "AUvw"}
    assert set(facts["imports"]) == {n.partition("@")[0] for kind, n in rows if kind in "Uvw"}


def test_debugging_files_and_linker_scripts_are_no_binaries(shop):
    shop.library("out/liba.so.1", "int f(void) { return 1; }", "-g")
    shop.run("objcopy", "--only-keep-debug", "out/liba.so.1", "out/liba.debug")
    shop.write("out/liba.so", "/* GNU ld script */\nGROUP ( liba.so.1 )\n")
    shop.link("out/libalias.so", "liba.so.1")
    verdict = shop.check("out")
    assert verdict.clean
    assert verdict.files == ["out/liba.so.1"]
