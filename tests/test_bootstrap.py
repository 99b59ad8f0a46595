"""bootstrap and its scripts, in a small checkout of their own, with real pip and real engines."""

import hashlib
import json
import os
import re
import shlex
import shutil
import signal
import subprocess
import tomllib
from importlib import metadata
from pathlib import Path
from subprocess import PIPE

import pytest
from docs_examples import blocks
from packaging.requirements import Requirement
from packaging.utils import canonicalize_name

ROOT = Path(__file__).parent.parent
PINS = {
    pin.name: pin
    for line in (ROOT / "requirements.txt").read_text().splitlines()
    if not line.startswith("#") and (pin := Requirement(line))
}
# Enough for bootstrap itself: the build backend and the Docker client.
FEW = "certifi charset-normalizer docker editables hatchling idna packaging pathspec pluggy "
FEW += "requests tomlkit trove-classifiers urllib3"
PROJECT = """
build-system = {requires = ["hatchling"], build-backend = "hatchling.build"}
project.name = "sample"
project.version = "1"
project.scripts = {linkmatrix = "sample:main", nox = "sample:main"}
"""
SAMPLE = "import sys\ndef main():\n    print(*sys.argv[1:], sep='|')\n"
# Says which engine it has, then names each signal that it gets until its input ends.
LISTENER = """
import docker, os, signal, sys
for number in (signal.SIGINT, signal.SIGTERM):
    signal.signal(number, lambda got, _: os.write(1, signal.Signals(got).name.encode() + b"\\n"))
print(os.environ["DOCKER_HOST"], flush=True)
sys.stdin.read()
sys.exit(7 if docker.from_env().ping() else 1)
"""

as_root = pytest.mark.skipif(os.geteuid() != 0, reason="only root can start a Docker engine")


def bootstrap(checkout, *command, env=None):
    return subprocess.run(
        [checkout / "bootstrap", *command], env=env, capture_output=True, text=True, cwd="/"
    )


@pytest.fixture(scope="module")
def checkout(tmp_path_factory):
    folder = tmp_path_factory.mktemp("a checkout")
    shutil.copy(ROOT / "bootstrap", folder)
    shutil.copytree(ROOT / "scripts", folder / "scripts")
    (folder / "requirements.txt").write_text("".join(f"{PINS[name]}\n" for name in FEW.split()))
    (folder / "pyproject.toml").write_text(PROJECT)
    (folder / "sample.py").write_text(SAMPLE)
    done = bootstrap(folder, "true")
    assert done.returncode == 0, done.stderr
    return folder


@pytest.fixture
def no_engine(tmp_path):
    """An environment whose default engine is one that does not exist."""
    meta = tmp_path / "contexts/meta" / hashlib.sha256(b"none").hexdigest()
    meta.mkdir(parents=True)
    endpoint = {"docker": {"Host": f"unix://{tmp_path}/none", "SkipTLSVerify": False}}
    (meta / "meta.json").write_text(
        json.dumps({"Name": "none", "Metadata": {}, "Endpoints": endpoint})
    )
    (tmp_path / "config.json").write_text('{"currentContext": "none"}')
    kept = {name: value for name, value in os.environ.items() if not name.startswith("DOCKER_")}
    return kept | {"DOCKER_CONFIG": str(tmp_path), "LINKMATRIX_DOCKER_DATA": f"{tmp_path}/data"}


@pytest.fixture
def listen(checkout, no_engine):
    started = []

    def start():
        command = [checkout / "bootstrap", "python", "-c", LISTENER]
        process = subprocess.Popen(
            ["env", "--default-signal", *command],
            env=no_engine,
            stdin=PIPE,
            stdout=PIPE,
            text=True,
            process_group=0,
        )
        started.append(process)
        return process

    yield start
    for process in started:
        if process.returncode is None:
            process.communicate()


def socket_of(process):
    return Path(process.stdout.readline().strip().removeprefix("unix://"))


def test_the_command_gets_its_words_folder_and_status(checkout):
    script = 'linkmatrix "$PWD" "$LINKMATRIX_LAUNCHER" "$@"; exit 9'
    done = bootstrap(checkout, "sh", "-c", script, "sh", "a b", "", "*")
    assert (done.returncode, done.stderr) == (9, "")
    assert done.stdout == f"/|{checkout}/bootstrap|a b||*\n"


def test_a_failed_refresh_is_tried_again(checkout):
    requirements = checkout / "requirements.txt"
    good = requirements.read_text()
    requirements.write_text("not a requirement\n")
    failed = [bootstrap(checkout, "true") for _ in range(2)]
    requirements.write_text(good)
    assert [done.returncode for done in failed] == [3, 3]
    assert "installing the packages" in bootstrap(checkout, "true").stderr


def test_its_lock_is_one_that_nfs_grants(checkout, tmp_path):
    # As Linux's client does: an exclusive lock needs a descriptor that is open for writing.
    (tmp_path / "flock").write_text(
        f'#!/bin/sh\ngrep -q "^flags:.*[12]$" /proc/self/fdinfo/$1 || exit 65\n'
        f': >{tmp_path}/granted; exec {shutil.which("flock")} "$1"\n'
    )
    (tmp_path / "flock").chmod(0o755)
    (checkout / ".venv/bootstrap.stamp").unlink()
    done = bootstrap(
        checkout, "true", env=os.environ | {"PATH": f"{tmp_path}:{os.environ['PATH']}"}
    )
    assert (done.returncode, (tmp_path / "granted").exists()) == (0, True), done.stderr


def test_a_dead_docker_host_is_not_replaced(checkout, no_engine, tmp_path):
    done = bootstrap(checkout, "true", env=no_engine | {"DOCKER_HOST": f"unix://{tmp_path}/dead"})
    assert done.returncode == 3
    assert f"no engine answers at DOCKER_HOST=unix://{tmp_path}/dead" in done.stderr


def test_where_it_cannot_install_it_says_what_to(checkout, no_engine, tmp_path):
    for tool in ("bash", "cat", "cksum", "dirname", "grep", "readlink"):
        (tmp_path / tool).symlink_to(shutil.which(tool))
    done = bootstrap(checkout, "true", env=no_engine | {"PATH": str(tmp_path)})
    assert done.returncode == 3
    assert "sudo apt-get install docker.io" in done.stderr


@pytest.mark.parametrize(("words", "status"), [((), 2), (("--help",), 0), (("absent",), 127)])
def test_no_command_is_said(checkout, words, status):
    done = bootstrap(checkout, *words)
    assert done.returncode == status
    assert re.search("usage: |no command absent", done.stdout + done.stderr)


@as_root
def test_overlapping_commands_share_an_engine_and_the_last_stops_it(listen):
    first, second = listen(), listen()
    socket = socket_of(first)
    assert socket_of(second) == socket
    pid_file = socket.with_name("docker.pid")
    engine = Path("/proc", pid_file.read_text().strip(), "exe")
    first.communicate()
    assert (first.returncode, engine.exists()) == (7, True)
    second.communicate()
    assert (second.returncode, engine.exists()) == (7, False)

    with subprocess.Popen(["cat"], stdin=PIPE) as bystander:
        pid_file.write_text(str(bystander.pid))
        after_a_crash = listen()
        after_a_crash.communicate()
        assert (after_a_crash.returncode, bystander.poll()) == (7, None)
    shutil.rmtree(socket.parent)


@as_root
def test_each_signal_reaches_the_command_once_and_never_the_engine(listen):
    process = listen()
    socket = socket_of(process)
    for send, number in [
        (os.kill, signal.SIGINT),
        (os.kill, signal.SIGTERM),
        (os.killpg, signal.SIGINT),
    ]:
        send(process.pid, number)
        assert process.stdout.readline() == f"{number.name}\n"
    # bootstrap deals with signals in turn, so a doubled SIGINT would be out by the time of this.
    process.terminate()
    assert process.stdout.readline() == "SIGTERM\n"
    assert process.communicate(timeout=120)[0] == ""
    assert (process.returncode, socket.exists()) == (7, False)
    shutil.rmtree(socket.parent)


def test_the_manuals_commands_reach_the_environment(checkout):
    for line in "".join(blocks("guides/setup.md", "sh")).splitlines():
        program, command, *words = shlex.split(line, comments=True)
        assert program == "./bootstrap"
        assert bootstrap(checkout, command, *words).stdout == "|".join(words) + "\n"


def test_every_dependency_is_pinned_to_a_version_that_the_project_allows():
    project = tomllib.loads((ROOT / "pyproject.toml").read_text())
    wanted = project["build-system"]["requires"] + project["project"]["dependencies"]
    wanted += project["project"]["optional-dependencies"]["dev"]
    for installed in metadata.distributions():
        if canonicalize_name(installed.name) in PINS:
            wanted += installed.requires or []
    for need in map(Requirement, wanted):
        if not need.marker or need.marker.evaluate({"extra": ""}):
            assert canonicalize_name(need.name) in PINS, f"requirements.txt lacks {need}"
            (pin,) = PINS[canonicalize_name(need.name)].specifier
            assert pin.operator == "==" and pin.version in need.specifier, need


def test_only_missing_test_packages_are_asked_for(tmp_path):
    for folder in (".ci", "scripts"):
        shutil.copytree(ROOT / folder, tmp_path / folder)
    for tool in ("awk", "bash", "dirname"):
        (tmp_path / tool).symlink_to(shutil.which(tool))
    (tmp_path / ".ci/test-packages.txt").write_bytes(b"# note\r\nmawk awk\r\n\r\nbinutils as")
    script = tmp_path / ".ci/install-test-packages"
    done = subprocess.run([script], env={"PATH": str(tmp_path)}, capture_output=True, text=True)
    assert done.returncode == 3
    assert done.stderr.endswith("sudo apt-get install binutils\n")


def test_the_scripts_pass_shellcheck():
    helpers = [path for path in ROOT.glob("scripts/*") if path.is_file() and path.suffix != ".py"]
    watcher = ROOT.glob("runner/linkmatrix/reach/watcher/*.sh")
    scripts = ["bootstrap", ".ci/run", ".ci/install-test-packages", *helpers, *watcher]
    scripts += ["runner/linkmatrix/reach/make/make.sh", "workloads/gpu/tools/make-portable"]
    scripts += ROOT.glob("workloads/gpu/harness/*-*")
    subprocess.run(["shellcheck", "--external-sources", *scripts], cwd=ROOT, check=True)
