import json
import os
import signal
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor

import pytest

from linkmatrix.cli import main
from linkmatrix.store import usage
from linkmatrix.store.gc import collect
from linkmatrix.store.store import Store


@pytest.fixture
def store(project):
    return Store(project.store)


@pytest.fixture
def gc(store, capfd):
    def gc(*options):
        capfd.readouterr()
        assert main(["gc", "--json", "--store", str(store.root), *options]) == 0
        return json.loads(capfd.readouterr().out)

    return gc


def filled(store, **days_unused):
    """A cache of 1 KiB for each name."""
    for name, days in days_unused.items():
        folder = store.area("caches", name)
        (folder / "data").write_bytes(bytes(1024))
        os.utime(folder, (time.time() - days * 86400,) * 2)


def left(store):
    return "".join(sorted(path.name for path in store.root.glob("areas/caches/*")))


def wait_until(condition):
    deadline = time.monotonic() + 120
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.02)


def let_the_clock_tick(store):
    probe = store.root / "probe"
    probe.touch()
    then = probe.stat().st_ctime_ns
    wait_until(lambda: probe.touch() or probe.stat().st_ctime_ns > then)


@pytest.mark.parametrize(
    ("options", "kept"),
    [
        ("", "acd"),
        ("--older-than 2.5", "ad"),
        ("--older-than 60h", "ad"),
        ("--all", ""),
        ("--max-size 4k", "abcd"),
        ("--max-size 4095b", "acd"),
        ("--max-size 2KiB", "ad"),
        ("--max-size 0", ""),
        ("--max-size 1g --older-than 1.5", "d"),
    ],
)
def test_the_least_recently_used_goes_first_and_a_dry_run_only_counts(store, gc, options, kept):
    filled(store, a=2, b=40, c=3, d=1)
    foretold = gc("--dry-run", *options.split())
    assert left(store) == "abcd"
    assert (gc(*options.split()), left(store)) == (foretold, kept)
    assert (foretold["removed"], foretold["kept_bytes"]) == (4 - len(kept), 1024 * len(kept))


@pytest.mark.parametrize("size", ["", "-1g", "big", "1x", "1e9", "inf"])
def test_what_is_no_size_is_refused(store, size, capfd):
    filled(store, a=1)
    with pytest.raises(SystemExit, match="2"):
        sys.exit(main(["gc", "--store", str(store.root), f"--max-size={size}"]))
    assert ("is not a size" in capfd.readouterr().err, left(store)) == (True, "a")


def test_what_a_run_has_touched_stays_even_if_its_time_is_set_back(store, gc):
    filled(store, a=9, b=9, c=9)
    let_the_clock_tick(store)
    with store.in_use():
        store.area("caches", "a")
        os.utime(store.area("caches", "b"), (0, 0))
        let_the_clock_tick(store)
        with store.in_use():
            assert (gc("--all")["in_use_bytes"], left(store)) == (2048, "ab")
    assert (gc("--all")["in_use_bytes"], left(store)) == (0, "")


def test_no_entry_is_removed_while_one_is_being_marked_as_used(store):
    filled(store, a=9)
    let_the_clock_tick(store)
    with ThreadPoolExecutor() as pool, store.in_use():
        with usage.touching(store.root):
            collecting = pool.submit(collect, store, max_bytes=0)
            wait_until(lambda: collecting.done() or any(store.root.glob("scratch/*")))
            os.utime(store.root / "areas/caches/a")
        assert (collecting.result().removed, left(store)) == (0, "a")


WAITING = """
    builds:
      lib: {image: base, source: {dir: lib}, caches: [cc], run: cp data $OUT; touch $CACHE_CC/o}
      old: {image: base, run: head -c 99999 /dev/zero > $OUT/unused}
    tests:
      it:
        needs: [lib]
        source: {dir: lib}
        run: |
          touch started; until test -e go; do sleep 0.05; done
          cmp data $OUT_LIB/data
    """


def start_waiting(project):
    """Builds everything, then starts a run whose test waits with a cached build."""
    project.write("lib/data", "needed")
    project.matrix(WAITING)
    assert project.run("--only", "build").status == 0
    project.matrix(WAITING.replace("old: {", "# "))
    words = [sys.executable, "-m", "linkmatrix", *project.words()]
    process = subprocess.Popen(words)
    wait_until(
        lambda: process.poll() is not None or any(project.store.glob("scratch/*/src/started"))
    )
    return process, next(project.store.glob("scratch/*/src/started")).parent


def test_a_running_job_keeps_all_that_it_uses_and_the_rest_goes_at_once(on_each_engine, gc):
    project = on_each_engine
    process, work = start_waiting(project)
    try:
        assert gc("--max-size", "0")["freed_bytes"] > 99999
        assert not list(project.store.glob("**/unused"))
    finally:
        (work / "go").touch()
    assert process.wait(120) == 0
    assert gc("--max-size", "0")["kept_bytes"] == 0
    assert project.run("--only", "build").built == ["lib"]


def test_a_killed_run_protects_nothing_and_its_scratch_folders_go(store, gc):
    script = """if True:
        import os, pathlib, signal, sys
        from linkmatrix.store.store import Store
        store = Store(pathlib.Path(sys.argv[1]))
        with store.in_use(), store.scratch():
            store.area("caches", "a")
            os.kill(os.getpid(), signal.SIGKILL)
        """
    assert subprocess.run([sys.executable, "-c", script, store.root]).returncode == -signal.SIGKILL
    assert (gc("--max-size", "1g")["removed"], left(store)) == (1, "a")
    assert not [*store.root.glob("scratch/*"), *store.root.glob("locks/running/*")]
