"""What the tests of locking build on: commands, git, an apt repository and a registry."""

import gzip
import hashlib
import io
import json
import subprocess
import tarfile
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from threading import Thread
from types import SimpleNamespace

from linkmatrix.cli import main


def command(project, *words):
    project._capfd.readouterr()
    status = main([*words, "--engine", project.engine, "--store", str(project.store)])
    return SimpleNamespace(status=status, said="".join(project._capfd.readouterr()))


def lock(project, *options):
    done = command(project, "lock", *options)
    assert done.status == 0, done.said
    return done.said


def entries(project):
    return json.loads((project.folder / "matrix.lock").read_text())


def images_of(project):
    (images,) = entries(project)["images"].values()
    return images


def git(repository, *words):
    who = ["-c", "user.name=Test", "-c", "user.email=test@example.org"]
    always = ["-c", "protocol.file.allow=always", "-C", str(repository)]
    return subprocess.check_output(["git", *who, *always, *words], text=True).strip()


def commit(repository, word):
    repository.mkdir(exist_ok=True)
    git(repository, "init", "-qb", "main")
    (repository / "word").write_text(word)
    git(repository, "add", ".")
    git(repository, "commit", "-qm", word)
    return git(repository, "rev-parse", "HEAD")


def sha256(content):
    return hashlib.sha256(content).hexdigest()


def tar_of(files):
    packed = io.BytesIO()
    with tarfile.open(fileobj=packed, mode="w") as tar:
        for name, content in files.items():
            content = content.encode() if isinstance(content, str) else content
            member = tarfile.TarInfo(name)
            member.size = len(content)
            tar.addfile(member, io.BytesIO(content))
    return packed.getvalue()


def publish(repository: Path, name, version, text=None):
    """Adds a package to a flat apt repository. It installs /NAME, which holds its version."""
    root = repository.parent.parent / f"deb-{name}"
    (root / "DEBIAN").mkdir(mode=0o755, parents=True, exist_ok=True)
    control = f"Package: {name}\nVersion: {version}\nArchitecture: all\n"
    control += "Maintainer: Test <test@example.org>\nDescription: test\n"
    (root / "DEBIAN/control").write_text(control)
    (root / name).write_text(text or version)
    repository.mkdir(parents=True, exist_ok=True)
    deb = repository / f"{name}_{version}.deb"
    subprocess.run(["dpkg-deb", "-Znone", "-b", root, deb], check=True, capture_output=True)
    size, digest = deb.stat().st_size, sha256(deb.read_bytes())
    deb.with_suffix(".entry").write_text(
        f"{control}Filename: ./{deb.name}\nSize: {size}\nSHA256: {digest}\n\n"
    )


def withdraw(repository, name, version):
    for file in repository.glob(f"{name}_{version}.*"):
        file.unlink()


@contextmanager
def served(files):
    """Serves `files`, by path, on loopback. A value is the content, or the content and its type."""

    class Handler(BaseHTTPRequestHandler):
        def do_HEAD(self):
            found = files.get(self.path)
            content, kind = found if isinstance(found, tuple) else (found or b"{}", "text/plain")
            self.send_response(404 if found is None else 200)
            self.send_header("Content-Type", kind)
            self.send_header("Content-Length", str(len(content)))
            self.send_header("Docker-Content-Digest", f"sha256:{sha256(content)}")
            self.end_headers()
            return content

        def do_GET(self):
            self.wfile.write(self.do_HEAD())

        def log_message(self, *_):
            pass

    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        Thread(target=server.serve_forever, args=(0.05,), daemon=True).start()
        try:
            yield f"127.0.0.1:{server.server_port}"
        finally:
            server.shutdown()


def push(files, name, word):
    """Makes `files` a registry in which NAME:latest holds /word. Gives its digest."""
    docker = "application/vnd.docker."
    layer = tar_of({"word": word})
    cpu = subprocess.check_output(["docker", "version", "-f", "{{.Server.Arch}}"], text=True)
    rootfs = {"type": "layers", "diff_ids": [f"sha256:{sha256(layer)}"]}
    config = {"architecture": cpu.strip(), "os": "linux", "config": {}, "rootfs": rootfs}

    def blob(kind, content):
        digest = f"sha256:{sha256(content)}"
        files[f"/v2/{name}/blobs/{digest}"] = content
        return {"mediaType": docker + kind, "size": len(content), "digest": digest}

    manifest = {
        "schemaVersion": 2,
        "mediaType": docker + "distribution.manifest.v2+json",
        "config": blob("container.image.v1+json", json.dumps(config).encode()),
        "layers": [blob("image.rootfs.diff.tar.gzip", gzip.compress(layer))],
    }
    text = json.dumps(manifest).encode()
    digest = f"sha256:{sha256(text)}"
    for tag in ("latest", digest):
        files[f"/v2/{name}/manifests/{tag}"] = text, manifest["mediaType"]
    files["/v2/"] = b"{}"
    return digest


def forget_images(name):
    """Takes all names from each image of the engine that has this in one of them.

    Those with that label go too: once rebuilt they are nameless, and hold their base.
    """
    labelled = subprocess.check_output(["docker", "images", "-qf", f"label={name}"], text=True)
    subprocess.run(["docker", "rmi", "--force", *set(labelled.split())], capture_output=True)
    form = "{{.ID}} {{.Repository}}:{{.Tag}} {{.Repository}}@{{.Digest}}"
    listing = subprocess.check_output(
        ["docker", "images", "--digests", "--format", form], text=True
    )
    ours = {line.split()[0] for line in listing.splitlines() if name in line}
    rows = (line.split() for line in listing.splitlines())
    known = [each for image, *names in rows if image in ours for each in names]
    subprocess.run(["docker", "rmi", *(n for n in known if "<" not in n)], capture_output=True)
