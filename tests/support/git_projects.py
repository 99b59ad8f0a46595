"""Git repositories made for a test."""

import os
import subprocess
from pathlib import Path

AUTHOR = "Release Engineer <engineer@example.org>"
SIGNED = f"Signed-off-by: {AUTHOR}"
ENVIRONMENT = {
    "PATH": os.environ["PATH"],
    "GIT_CONFIG_GLOBAL": os.devnull,
    "GIT_CONFIG_NOSYSTEM": "1",
    "GIT_ALLOW_PROTOCOL": "file",
    "GIT_AUTHOR_NAME": "Release Engineer",
    "GIT_AUTHOR_EMAIL": "engineer@example.org",
    "GIT_COMMITTER_NAME": "Release Engineer",
    "GIT_COMMITTER_EMAIL": "engineer@example.org",
}


def write(folder, files):
    """Write each file; None removes it."""
    for name, content in files.items():
        path = folder / name
        path.parent.mkdir(parents=True, exist_ok=True)
        if content is None:
            path.unlink()
        else:
            path.write_bytes(content if isinstance(content, bytes) else content.encode())
    return folder


def contents(folder):
    files = (path for path in folder.rglob("*") if path.is_file())
    return {path.relative_to(folder).as_posix(): path.read_text() for path in files}


def fingerprint(folder):
    """Every path below the folder with its bytes and mtime, those of .git included."""
    return {
        path: (path.lstat().st_mtime_ns, path.read_bytes() if path.is_file() else None)
        for path in folder.rglob("*")
    }


class Project:
    def __init__(self, path: Path, files=None):
        self.path = path
        path.mkdir(parents=True, exist_ok=True)
        self.git("init", "-q", "-b", "main")
        if files:
            self.commit(files, "Start")

    def git(self, *arguments, **environment):
        done = subprocess.run(
            ["git", "-C", self.path, *arguments],
            env=ENVIRONMENT | environment,
            capture_output=True,
            text=True,
        )
        assert done.returncode == 0, done.stdout + done.stderr
        return done.stdout.strip()

    def commit(self, files, subject="Change", *lines, **environment):
        """Commit the files, signed off unless other lines are given, and give the hash."""
        write(self.path, files)
        self.git("add", "-A")
        message = subject + "\n\n" + "\n".join(lines or [SIGNED])
        self.git("commit", "-q", "--allow-empty", "-m", message, **environment)
        return self.git("rev-parse", "HEAD")

    def pick(self, commit):
        self.git("cherry-pick", "-x", commit)
        return self.git("rev-parse", "HEAD")
