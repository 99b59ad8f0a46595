import shutil

import pytest


@pytest.mark.parametrize(
    ("entry", "fault"),
    [
        ("/opt/a::/opt/b", "is empty"),
        ("/opt/a:", "is empty"),
        ("lib", "is relative"),
        (".", "is relative"),
        ("RIGIN/../lib", "is mangled"),
        ("/../lib", "is mangled"),
        ("\\$ORIGIN/lib", "is mangled"),
        ("$$ORIGIN/lib", "is mangled"),
        ("'$ORIGIN'", "is mangled"),
        ("$ORIGINAL/lib", "is mangled"),
        ("/src/build/lib", "is in the build folder"),
    ],
)
def test_a_bad_run_path_entry_is_explained(shop, entry, fault):
    shop.library("liba.so", "", f"-Wl,-rpath,{entry}")
    verdict = shop.check("liba.so", "--build-folder", "/src")
    assert verdict.errors == ["bad-rpath"]
    assert fault in verdict.text


@pytest.mark.parametrize("tags", ["enable", "disable"])
def test_sound_run_paths_pass(shop, tags):
    entries = "$ORIGIN:${ORIGIN}/../lib:/opt/x/$LIB:/srcs/lib:/opt/ORIGIN/lib"
    shop.library("liba.so", "", f"-Wl,--{tags}-new-dtags,-rpath,{entries}")
    assert shop.check("liba.so", "--build-folder", "/src").clean


def test_a_shipped_librarys_bad_run_path_is_reported_once(shop):
    shop.library("out/liba.so", "", "-Wl,-rpath,lib")
    shop.program("out/app", "out/liba.so", "-Wl,-rpath,$ORIGIN")
    assert [it["file"] for it in shop.check("out").findings] == ["out/liba.so"]
    assert shop.check("out/app").errors == ["bad-rpath"]


def test_an_executable_stack_is_found_in_the_file_or_below_it(shop):
    shop.library("liba.so", "", "-Wl,-z,execstack")
    shop.program("app", "liba.so", "-Wl,-rpath,$ORIGIN")
    assert shop.check("liba.so").errors == shop.check("app").errors == ["exec-stack"]
    shop.library("liba.so", "", "-Wl,-z,noexecstack")
    assert shop.check("app", "liba.so").clean


def test_assembly_with_no_stack_note_is_named_inside_its_archive(shop):
    shop.run("as", "-o", "bare.o", stdin="nop\n")
    shop.run("as", "--noexecstack", "-o", "noted.o", stdin="nop\n")
    shop.run("ar", "rc", "libbad.a", "noted.o", "bare.o")
    shop.run("ar", "rc", "libgood.a", "noted.o")
    assert "libbad.a(bare.o) asks for an executable stack" in shop.check("libbad.a").text
    assert shop.check("libgood.a").clean


@pytest.mark.parametrize("cuda", ["12.9", "13.2"])
def test_every_route_to_the_real_stub_driver_is_found(shop, images, cuda):
    images.run("cuda", "cp -L /usr/local/cuda/lib*/stubs/libcuda.so stub", shop.folder, cuda=cuda)
    shop.write("sdk/stubs/libcuda.so", (shop.folder / "stub").read_bytes())
    shop.program("clean", "sdk/stubs/libcuda.so", calls=["cuInit"])
    shop.program("app", "sdk/stubs/libcuda.so", "-Wl,-rpath,$ORIGIN/sdk/stubs", calls=["cuInit"])
    policy = {"provided": "libcuda.so.1"}
    assert shop.check("clean", **policy).clean
    assert shop.check("app", **policy).errors == ["stub-in-rpath"]
    assert shop.check("clean", library_path="sdk/stubs", **policy).errors == ["stub-in-rpath"]

    shutil.rmtree("sdk")
    assert shop.check("app", **policy).errors == ["stub-in-rpath"]

    shop.write("root/usr/lib/libcuda.so.1", (shop.folder / "stub").read_bytes())
    verdict = shop.check("clean", "--root", "root", **policy)
    assert "stub driver is loaded in place of the real one" in verdict.text


def test_a_driver_or_a_stubs_folder_that_is_not_cudas_stub_passes(shop):
    shop.library("driver/libcuda.so.1", "int cuInit(void) { return 0; }")
    shop.library("stubs/libmock.so")
    path = "-Wl,-rpath,$ORIGIN/driver:$ORIGIN/stubs"
    shop.program("app", "driver/libcuda.so.1", "stubs/libmock.so", path, calls=["cuInit"])
    assert shop.check("app").clean


def test_a_program_that_was_copied_out_of_its_build_folder_is_caught_unasked(shop):
    library = shop.library("build/src/liba.so")
    program = shop.program("build/app", library, f"-Wl,-rpath,{library.parent}")
    shop.write("out/app", program.read_bytes())
    assert shop.check("out").clean
    shop.write("build/CMakeCache.txt", "")
    assert shop.check("out").errors == ["bad-rpath"]
    assert shop.check("build").clean
