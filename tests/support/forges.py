"""A repository with pull requests, as a forge keeps them, and a server of it on loopback."""

import json
import threading
from contextlib import contextmanager
from functools import partial
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer

from git_projects import Project
from small_library import OWN_WORK


class Forge(Project):
    refs = "refs/pull"

    def open(self, number, *changes, base="v1.x", subject="Change", lines=OWN_WORK, trial=False):
        """A request with a commit for each change, on no branch. Gives its head."""
        self.git("switch", "--detach", base)
        for place, files in enumerate(changes):
            head = self.commit(files, subject + "!" * place, *lines)
        self.git("update-ref", f"{self.refs}/{number}/head", head)
        if trial:
            self.git("switch", "--detach", base)
            self.git("merge", "--no-ff", "--no-edit", head)
            self.git("update-ref", f"{self.refs}/{number}/merge", "HEAD")
        self.git("switch", "main")
        return head

    def on(self, branch, *command):
        """Runs git on the branch, and gives the tip that it leaves."""
        self.git("switch", branch)
        self.git(*command)
        self.git("switch", "main")
        return self.git("rev-parse", branch)

    def push(self, branch, files, subject="Move on"):
        self.git("switch", branch)
        commit = self.commit(files, subject, *OWN_WORK)
        self.git("switch", "main")
        return commit

    def merge(self, number, branch="v1.x"):
        subject = f"Merge pull request #{number} from a/branch"
        return self.on(branch, "merge", "--no-ff", "-m", subject, f"{self.refs}/{number}/head")


class _Handler(SimpleHTTPRequestHandler):
    """git's dumb protocol at /team/project, and an API that gives the server's `answers`."""

    def do_GET(self):
        if not self.path.startswith("/api/"):
            self.path = self.path.removeprefix("/team/project").removeprefix(".git")
            return super().do_GET()
        self.server.asked.append((self.path, self.headers["Authorization"]))
        if self.server.hangs:
            return self.server.over.wait()
        if self.path not in self.server.answers:
            return self.send_error(404)
        self.send_response(200)
        self.end_headers()
        return self.wfile.write(json.dumps(self.server.answers[self.path]).encode())

    def log_message(self, *arguments):
        pass


@contextmanager
def served(forge):
    handler = partial(_Handler, directory=forge.path / ".git")
    with ThreadingHTTPServer(("127.0.0.1", 0), handler) as server:
        server.answers, server.asked, server.hangs, server.over = {}, [], False, threading.Event()
        server.url = f"http://127.0.0.1:{server.server_port}"
        threading.Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
        try:
            yield server
        finally:
            server.over.set()
            server.shutdown()
