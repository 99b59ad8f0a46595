"""An image with several layers, read from its archive and compared with what Docker has."""

from dataclasses import replace
from threading import Event

import pytest

from linkmatrix.engines.base import Mount, Task
from linkmatrix.engines.log import open_log
from linkmatrix.engines.registry import make_engine
from linkmatrix.errors import InfrastructureError
from linkmatrix.images.layers import image_environment
from linkmatrix.images.model import Recipe
from linkmatrix.spec.hosts import HostEntry
from linkmatrix.store.store import Store

DOCKERFILE = """\
FROM debian:trixie
RUN mkdir -p /t/gone /t/emptied /t/now-a-file && cd /t \
 && for f in deleted changed gone/in emptied/old now-a-file/in; do echo old > $f; done
RUN cd /t && rm -r deleted gone emptied now-a-file && mkdir emptied && mkfifo pipe \
 && for f in changed emptied/new now-a-file; do echo new > $f; done \
 && ln changed hard && ln -s ../nowhere soft
ENV TEXT='a=$(b) c' MINE=image
"""
EXPECTED = {
    "/": "folder",
    "/t/deleted": None,
    "/t/gone": None,
    "/t/gone/in": None,
    "/t/emptied": "folder",
    "/t/emptied/old": None,
    "/t/emptied/new": "new\n",
    "/t/now-a-file": "new\n",
    "/t/changed": "new\n",
    "/t/hard": "new\n",
    "/t/soft": "-> ../nowhere",
    "/t/pipe": None,
    "/lib": "-> usr/lib",
}


def seen(entry):
    if entry and entry.is_symlink():
        return f"-> {entry.readlink()}"
    return entry and ("folder" if entry.is_dir() else entry.read_text())


def test_apptainer_finds_the_image_that_docker_kept_and_sees_the_same_in_it(tmp_path):
    store = Store(tmp_path / "store")
    (tmp_path / "context").mkdir()
    (tmp_path / "context/Dockerfile").write_text(DOCKERFILE)
    cpus = set()
    for name in ("docker", "apptainer"):
        engine = make_engine(HostEntry(engine=name), store)
        with engine.connect(), open_log(tmp_path / "log") as log:
            how = {"log": log, "stop": Event(), "refresh": False, "keep": True}
            base = engine.image(Recipe("base", debian="trixie"), **how)
            own = Recipe("layered", None, None, tmp_path / "context", DOCKERFILE, base)
            image = engine.image(own, **how)
            with engine.files(image) as entry:
                assert {path: seen(entry(path)) for path in EXPECTED} == EXPECTED
            cpus.add(engine.identity()["cpu"])
            script = """test "$TEXT $MINE" = 'a=$(b) c job'"""
            task = Task(script, image, Mount(tmp_path, "/src", "read"), env={"MINE": "job"})
            assert engine.run(task, log, Event()).status == 0
    assert len(cpus) == 1
    (tmp_path / "cut.tar").write_bytes(image.archive.read_bytes()[:100_000])
    with pytest.raises(InfrastructureError, match="is damaged"):
        image_environment(replace(image, archive=tmp_path / "cut.tar"))
