"""A process reads an unchanged file once, and never answers for a changed one from memory."""

import gc
import os
import time
import weakref
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from types import SimpleNamespace

import pytest

from linkmatrix.linkcheck.binary import cache, dynamic
from linkmatrix.linkcheck.binary.read import read_binary
from linkmatrix.linkcheck.check import check
from linkmatrix.linkcheck.loader.sysroot import directory_root
from linkmatrix.linkcheck.policy import Policy


def settle(*files):
    """Until the files are old enough to be remembered."""
    for changed in (Path(file).stat().st_ctime_ns for file in files):
        tick = cache.FINE_TICK if changed % cache.SECOND else cache.COARSE_TICK
        while time.time_ns() <= changed + tick:
            time.sleep(0.01)


@pytest.fixture
def twins(shop):
    """A sound library and a faulty one, of one size."""
    sound = shop.library("liba.so", "", "-Wl,-z,noexecstack").read_bytes()
    faulty = shop.library("liba.so", "", "-Wl,-z,execstack").read_bytes()
    assert len(sound) == len(faulty)
    return sound, faulty


def test_checks_in_many_threads_parse_each_file_once(shop, monkeypatch):
    shop.program("app", shop.library("liba.so"), "-Wl,-rpath,$ORIGIN", calls=["f"])
    settle("app", "liba.so")
    inodes, real = [], dynamic.Dynamic

    def counted(elf):
        inodes.append(os.fstat(elf.reader.descriptor).st_ino)
        return real(elf)

    def job(_):
        root, folder = directory_root(Path("/")), shop.folder
        return check([str(folder)], Policy(), root, scratch=folder, policy_folder=folder).passed

    monkeypatch.setattr(dynamic, "Dynamic", counted)
    monkeypatch.setattr(cache, "_cache", cache._Cache())
    with ThreadPoolExecutor(4) as pool:
        assert all(pool.map(job, range(8)))
    assert len(inodes) == len(set(inodes)) == 4  # with libc and the loader


def test_the_cache_stays_within_its_capacity(shop, monkeypatch):
    def read(name):
        return weakref.ref(read_binary(name, name, lambda _: None).symbols)

    def library(count):
        names = "".join(f"int {'long' * 250}{n};" for n in range(count))
        return shop.library("liba.so", names).read_bytes()

    large, huge = library(300), library(1100)
    files = [shop.write(f"lib{n}.so", it).name for n, it in enumerate([large] * 5 + [huge])]
    settle(*files)
    monkeypatch.setattr(cache, "CAPACITY", 1 << 20)
    monkeypatch.setattr(cache, "_cache", cache._Cache())
    tables = [read(name) for name in files]
    gc.collect()
    assert [bool(table()) for table in tables] == [False, False, True, True, True, False]


def test_a_rewrite_that_keeps_the_size_and_the_mtime_is_seen(shop, twins):
    library = shop.write("liba.so", twins[0])
    settle(library)
    assert shop.check("liba.so").clean
    before = library.stat()
    library.write_bytes(twins[1])
    os.utime(library, ns=(before.st_atime_ns, before.st_mtime_ns))
    settle(library)
    assert shop.check("liba.so").errors == ["exec-stack"]


@pytest.mark.parametrize(("changed", "age"), [(7_004_000_000, 4e6), (7_000_000_000, 1.5e9)])
def test_a_rewrite_within_one_tick_of_the_clock_is_seen(shop, twins, monkeypatch, changed, age):
    def fstat(descriptor):
        real = os.fstat(descriptor)
        place = {name: getattr(real, name) for name in ("st_dev", "st_ino", "st_size")}
        return SimpleNamespace(**place, st_mtime_ns=changed, st_ctime_ns=changed)

    monkeypatch.setattr(cache, "os", SimpleNamespace(fstat=fstat))
    monkeypatch.setattr(cache, "time", SimpleNamespace(time_ns=lambda: changed + age))
    for content, errors in zip(twins, ([], ["exec-stack"]), strict=True):
        shop.write("liba.so", content)
        assert shop.check("liba.so").errors == errors


def test_a_new_member_of_an_unchanged_thin_archive_is_seen(shop):
    shop.compile("a.o", "int f;", "-c")
    shop.run("ar", "rcT", "liba.a", "a.o")
    settle("liba.a")
    assert shop.check("liba.a").clean
    shop.compile("a.o", "int f;", "-c", "-Wa,--execstack")
    assert "liba.a(a.o) asks for an executable stack" in shop.check("liba.a").text


def test_each_hard_link_is_judged_under_its_own_name(shop):
    shop.program("app", "-Wl,-z,execstack")
    for name in ("other", "libapp.so"):
        os.link("app", name)
    settle("app")
    assert [(it["file"], it["rule"]) for it in shop.check(".").findings] == [
        ("libapp.so", "unreadable"),
        ("app", "exec-stack"),
        ("other", "exec-stack"),
    ]
