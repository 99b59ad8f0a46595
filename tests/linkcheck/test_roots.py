import os
import shutil
from pathlib import Path

import pytest

from linkmatrix.errors import InputError
from linkmatrix.linkcheck.check import check
from linkmatrix.linkcheck.loader.sysroot import Sysroot, directory_root
from linkmatrix.linkcheck.policy import Policy

LOADER = "/lib64/ld-linux-x86-64.so.2"
LDCONFIG = "/sbin/ldconfig"


@pytest.fixture
def system(shop):
    """A root with this machine's loader and C library, and a program that needs libx.so.1."""
    shop.write(f"root{LOADER}", Path(LOADER).read_bytes())
    libc = Path(shop.run("gcc", "-print-file-name=libc.so.6").strip())
    shop.write("root/usr/lib/libc.so.6", libc.read_bytes())
    shop.library("sdk/libx.so.1")
    shop.program("root/usr/bin/app", "sdk/libx.so.1", calls=["f"])
    return shop


def install(shop, path):
    shop.write(path, Path("sdk/libx.so.1").read_bytes())


def where(shop, *words):
    (facts,) = shop.inspect(*words)
    return next(
        (it["file"], it["reason"]) for it in facts["libraries"] if it["name"] == "libx.so.1"
    )


@pytest.mark.parametrize("layout", ["new", "compat"])
def test_the_cache_is_read_and_ld_so_conf_is_not(system, layout):
    install(system, "root/opt/x/libx.so.1")
    system.write("root/etc/ld.so.conf", "/opt/x\n")
    assert system.check("root/usr/bin/app", "--root", "root").errors == ["unresolved-library"]
    system.run(LDCONFIG, "-r", "root", "-c", layout)
    assert where(system, "root/usr/bin/app", "--root", "root") == (
        "/opt/x/libx.so.1",
        "ld.so.cache",
    )


def test_a_stale_or_corrupt_cache_leaves_the_default_folders(system):
    install(system, "root/opt/x/libx.so.1")
    system.write("root/etc/ld.so.conf", "/opt/x\n")
    system.run(LDCONFIG, "-r", "root")
    shutil.move("root/opt/x/libx.so.1", "root/usr/lib")
    assert system.check("root/usr/bin/app", "--root", "root").clean
    os.truncate("root/etc/ld.so.cache", 60)
    assert system.check("root/usr/bin/app", "--root", "root").clean


def test_the_default_folders_are_those_of_the_roots_own_loader(system):
    install(system, "root/usr/lib64/libx.so.1")
    searched = system.run(LOADER, "--help")
    found = system.check("root/usr/bin/app", "--root", "root").clean
    assert found == ("/usr/lib64 (system search path)" in searched)


def test_nodefaultlib_closes_the_default_folders(system):
    install(system, "root/usr/lib/libx.so.1")
    system.library("liba.so", "", "-nostdlib", "sdk/libx.so.1")
    system.library("libb.so", "", "-nostdlib", "sdk/libx.so.1", "-Wl,-z,nodefaultlib")
    assert system.check("liba.so", "--root", "root").clean
    assert system.check("libb.so", "--root", "root").errors == ["unresolved-library"]


@pytest.mark.parametrize("climb", ["", "../" * 30])
def test_no_link_leads_out_of_the_root(system, climb):
    outside = system.folder / "sdk/libx.so.1"
    system.link("root/usr/lib/libx.so.1", f"{climb}{outside}")
    assert system.check("root/usr/bin/app", "--root", "root").errors == ["unresolved-library"]
    install(system, f"root{outside}")
    assert system.check("root/usr/bin/app", "--root", "root").clean


def test_link_loops_and_pipes_hang_nothing(system):
    system.link("root/usr/lib/libx.so.1", "libx.so.1")
    os.mkfifo("root/usr/bin/libpipe.so")
    assert system.check("root/usr/bin", "--root", "root").errors == ["unresolved-library"]


def test_a_path_may_be_given_through_the_roots_folder_or_as_the_root_knows_it(system):
    install(system, "root/usr/lib/libx.so.1")
    system.link("root/bin", "/usr/bin")
    for path in ("root/usr/bin", system.folder / "root/usr/bin", "/usr/bin", "root/bin"):
        verdict = system.check(path, "--root", "root")
        assert verdict.clean
        assert verdict.files == [f"{path}/app"]


def test_a_tree_outside_the_root_keeps_its_own_libraries_and_gets_no_others(system):
    install(system, "out/lib/libx.so.1")
    system.program("out/bin/near", "sdk/libx.so.1", "-Wl,-rpath,$ORIGIN/../lib")
    system.program("out/bin/prefix", "sdk/libx.so.1", f"-Wl,-rpath,{system.folder}/out/lib")
    assert system.check("out", "--root", "root").clean
    assert system.check("out/bin/near", "--root", "root").clean
    system.program("out/bin/sdk", "sdk/libx.so.1", f"-Wl,-rpath,{system.folder}/sdk")
    system.program("out/bin/maths", "-lm")
    assert system.check("out").clean
    assert {it["file"] for it in system.check("out", "--root", "root").findings} == {
        "out/bin/sdk",
        "out/bin/maths",
    }


def test_origin_follows_the_link_to_a_program_but_not_to_a_library(shop):
    shop.library("real/libx.so.1")
    shop.program("real/app", "real/libx.so.1", "-Wl,-rpath,$ORIGIN")
    shop.library("real/liba.so", "", "real/libx.so.1", "-Wl,-rpath,$ORIGIN")
    shop.link("app", "real/app")
    shop.link("liba.so", "real/liba.so")
    assert shop.check("app", "real/liba.so").clean
    assert shop.check("liba.so").errors == ["unresolved-library"]


def test_a_matrix_check_reads_its_builds_over_an_image_whose_folders_look_empty(system):
    image = directory_root(system.folder / "root")
    (empty := system.folder / "empty").mkdir()

    def entry(path):
        local = system.folder / "root" / path.lstrip("/")
        return image.locate(path) and (empty if local.is_dir() else local)

    install(system, "root/usr/lib/libx.so.1")
    install(system, "mpi/lib/libx.so.1")
    system.program("app/bin/app", "sdk/libx.so.1", "-Wl,-rpath,/src/lib")
    builds = {"app": "/opt/linkmatrix/app", "open-mpi": "/opt/linkmatrix/open-mpi"}
    root = Sysroot(entry, {builds["app"]: Path("app"), builds["open-mpi"]: Path("mpi")})

    def failures(**keys):
        checked = check(
            [builds["app"]],
            Policy(files="bin/app", resolves_from={"libx.so*": "open-mpi"}, **keys),
            root,
            scratch=system.folder,
            builds=builds,
            build_folders=["/src"],
            policy_folder=system.folder,
        )
        assert {finding.file for finding in checked.findings} == {"bin/app"}
        assert "unresolved-library" in [it.name for it in checked.cases if it.outcome == "passed"]
        return sorted(case.name for case in checked.cases if case.outcome == "failed")

    assert failures() == ["bad-rpath", "resolves-from"]
    assert failures(library_path="$OUT_OPEN_MPI/lib") == ["bad-rpath"]
    with pytest.raises(InputError, match=r"\$OUT_MPI is no build"):
        failures(library_path="$OUT_MPI/lib")
