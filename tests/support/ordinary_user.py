"""A user id with no account and no rights, and packages of this checkout for it to install."""

import os
import shutil
import subprocess
import sys
from pathlib import Path

from docs_examples import DOCS

from linkmatrix.engines.docker.connection import address_of
from linkmatrix.spec.hosts import HostEntry

REPOSITORY = DOCS.parent
UID = 54321
_OF_THE_TESTER = ("PYTHON", "PYTEST", "VIRTUAL_ENV", "XDG_", "LINKMATRIX_STORE", "USER", "LOGNAME")


class User:
    """Its folder lies outside pytest's, which nobody else may enter."""

    def __init__(self, folder):
        self.folder, self.home = folder, folder / "home"
        folder.chmod(0o755)
        self.home.mkdir(mode=0o700)
        self.own(self.home)
        address = address_of(HostEntry())
        self._group = Path(address.url.path).stat().st_gid
        self.env = {k: v for k, v in os.environ.items() if not k.startswith(_OF_THE_TESTER)} | {
            "HOME": str(self.home),
            "PATH": "/usr/bin:/bin",
            "DOCKER_HOST": str(address),
            "PIP_CONSTRAINT": shutil.copy(REPOSITORY / "requirements.txt", folder),
        }

    def own(self, path):
        subprocess.run(["chown", "-hR", f"{UID}:{UID}", path], check=True)

    def run(self, script, status=0, *, engine=True, first=(), **env):
        """Gives all that the script said. `first` is a command that root runs the user's in."""
        groups = f"--groups={self._group}" if engine else "--clear-groups"
        done = subprocess.run(
            [*first, "setpriv", f"--reuid={UID}", f"--regid={UID}", groups, "bash", "-ec", script],
            cwd=self.home,
            env=self.env | env,
            stdin=subprocess.DEVNULL,
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            text=True,
        )
        assert done.returncode == status, done.stdout
        return done.stdout

    def write(self, name, text):
        path = self.home / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(text)
        self.own(self.home / Path(name).parts[0])

    def wheel(self):
        build = [sys.executable, "-m", "hatchling", "build", "-t", "wheel", "-d", self.folder]
        subprocess.run(build, cwd=REPOSITORY, check=True, capture_output=True)
        (wheel,) = self.folder.glob("*.whl")
        return str(wheel)

    def git_url(self):
        """Of the files as they are now, committed or not."""
        clone = self.folder / "linkmatrix"
        if not clone.exists():
            clone.mkdir()
            parts = ("pyproject.toml", "README.md", ".gitignore", "images", "runner")
            subprocess.run(["cp", "-a", *parts, clone], cwd=REPOSITORY, check=True)
            self.own(clone)
            author = "-c user.name=test -c user.email=test@example.org"
            self.run(f"cd {clone}; git init -q; git add .; git {author} commit -qm all")
        return f"git+{clone.as_uri()}"
