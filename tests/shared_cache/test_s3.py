"""A real S3 server: SeaweedFS, on the loopback interface."""

import json
import shutil
import signal
import socket
import subprocess
from contextlib import ExitStack, suppress

import fsspec
import pytest
from daemons import wait_for

from linkmatrix.shared_cache import connection

WEED = shutil.which("weed")
SECRET = "writers-made-up-secret"
RIGHTS = {"writer": ["Admin", "Read", "List", "Write"], "reader": ["Read", "List"]}
PORTS = [
    f"{service}.port{kind}"
    for service in ("master", "volume", "filer", "s3")
    for kind in ("", ".grpc")
]

pytestmark = pytest.mark.long


def free_ports(names):
    with ExitStack() as stack:
        servers = {
            name: stack.enter_context(socket.create_server(("127.0.0.1", 0))) for name in names
        }
        return {name: server.getsockname()[1] for name, server in servers.items()}


@pytest.fixture
def server(tmp_path, s3_login):
    """Gives its port and its process. It has the bucket `builds`."""
    assert WEED, "run `nox -s long`, which installs SeaweedFS"
    folder, ports = tmp_path / "seaweedfs", free_ports(PORTS)
    folder.mkdir()
    identities = [
        {"name": name, "credentials": [{"accessKey": name, "secretKey": SECRET}], "actions": rights}
        for name, rights in RIGHTS.items()
    ]
    (folder / "s3.json").write_text(json.dumps({"identities": identities}))
    command = [WEED, "server", "-dir=.", "-ip=127.0.0.1", "-ip.bind=127.0.0.1"]
    command += ["-master.telemetry=false", "-master.volumeSizeLimitMB=512", "-volume.max=20"]
    command += ["-s3", "-s3.config=s3.json", "-s3.port.iceberg=0"]
    command += ["-filer.localSocket=filer.sock", "-s3.localSocket=s3.sock"]
    command += [f"-{name}={port}" for name, port in ports.items()]
    s3_login(ports["s3.port"])

    def takes_a_file():
        assert process.poll() is None, (folder / "log").read_text()
        with suppress(OSError):
            socket.create_connection(("127.0.0.1", ports["s3.port"])).close()
            files = fsspec.filesystem("s3", skip_instance_cache=True)
            files.makedirs("builds", exist_ok=True)
            files.pipe_file("builds/ready", b"yes")
            return True

    with (folder / "log").open("wb") as log:
        process = subprocess.Popen(command, cwd=folder, stdout=log, stderr=log, env={})
    try:
        wait_for(takes_a_file, "SeaweedFS")
        yield ports["s3.port"], process
    finally:
        process.kill()
        process.wait()


def test_runners_share_a_bucket_whatever_its_state(runners, project, server, s3_login, monkeypatch):
    port, process = server

    def run(*options):
        ran = runners.new(*options)
        assert ran.status == 0
        return ran.built, " ".join(runners.notes(ran))

    runners.url = "s3://builds/project"
    lib = "lib: {run: 'seq 2000000 > $OUT/large; echo small > $OUT/small'}"
    project.matrix(f"builds: {{{lib}}}")
    assert run("--untrusted") == (["lib"], "")
    assert run("--untrusted") == ([], "")
    assert run() == (["lib"], "")
    assert run() == ([], "")

    files = fsspec.filesystem("s3", skip_instance_cache=True)
    for pack in files.ls("builds/project/v1/trusted/packs"):
        files.pipe_file(pack, b"")
    built, notes = run()
    assert (built, "damaged" in notes) == (["lib"], True)

    s3_login(port, key="reader")
    project.matrix(f"builds: {{{lib}, other: {{run: 'true'}}}}")
    about = "The shared cache s3://builds/project cannot be"
    assert run() == (["other"], f"{about} written (permission denied), so it was only read.")

    s3_login(port, secret="wrong")
    without = "so the run went on without it."
    assert run() == (["lib", "other"], f"{about} read (permission denied), {without}")

    s3_login(port)
    runners.url = "s3://builds/project/"
    process.send_signal(signal.SIGSTOP)
    monkeypatch.setattr(connection, "LOOKUP_SECONDS", 1)
    assert run() == (["lib", "other"], f"{about} read (no answer in 1 s), {without}")
