import json
import struct
import subprocess

import pytest

from linkmatrix.cli import main


class Workshop:
    """Compiles binaries in the working directory, and checks them through the command line."""

    def __init__(self, folder, capsys):
        self.folder, self._capsys = folder, capsys

    def write(self, path, content):
        file = self.folder / path
        file.parent.mkdir(parents=True, exist_ok=True)
        file.write_bytes(content.encode() if isinstance(content, str) else content)
        return file

    def link(self, path, target):
        (self.folder / path).parent.mkdir(parents=True, exist_ok=True)
        (self.folder / path).symlink_to(target)

    def run(self, *command, stdin=None):
        done = subprocess.run(command, input=stdin, capture_output=True, text=True)
        assert done.returncode == 0, done.stdout + done.stderr
        return done.stdout

    def compile(self, path, source, *flags):
        file = self.write(path, "")
        command = ["gcc", "-o", path, "-xc", "-", "-xnone", "-Wl,--no-as-needed", *flags]
        self.run(*command, stdin=source)
        return file

    def library(self, path, source="int f(void) { return 1; }", *flags):
        soname = path.rpartition("/")[2]
        return self.compile(path, source, "-shared", "-fPIC", f"-Wl,-soname,{soname}", *flags)

    def program(self, path, *flags, calls=()):
        source = "".join(f"int {name}(void);" for name in calls)
        source += "int main(void) {" + "".join(f"{name}();" for name in calls) + "return 0; }"
        return self.compile(path, source, "-Wl,--allow-shlib-undefined", *flags)

    def drop_section_headers(self, path):
        data = bytearray((self.folder / path).read_bytes())
        (offset,) = struct.unpack_from("<Q", data, 40)
        data[40:48], data[58:64] = bytes(8), bytes(6)
        self.write(path, bytes(data[:offset]))

    def command(self, *words):
        self._capsys.readouterr()
        status = main([str(word) for word in words])
        captured = self._capsys.readouterr()
        return status, captured.out + captured.err

    def check(self, *words, **policy):
        if policy:
            words += ("--policy", self.write("policy.yaml", json.dumps(policy)))
        status, output = self.command("check", *words, "--json")
        assert status in (0, 1), output
        verdict = Verdict(json.loads(output))
        assert status == (0 if verdict.document["status"] == "passed" else 1)
        assert status == 1 or not verdict.errors
        return verdict

    def inspect(self, *words):
        status, output = self.command("inspect", *words, "--json")
        assert status == 0, output
        return json.loads(output)["files"]


class Verdict:
    def __init__(self, document):
        self.document, self.findings = document, document["findings"]
        self.files = document["files"]
        counted = [it for it in self.findings if not it["ignored"]]
        self.errors = sorted({it["rule"] for it in counted if it["severity"] == "error"})
        self.warnings = sorted({it["rule"] for it in counted if it["severity"] == "warning"})
        self.text = "\n".join(it["message"] for it in self.findings)
        self.clean = not self.findings and document["status"] == "passed"

    def __repr__(self):
        return json.dumps(self.findings, indent=1)


@pytest.fixture
def shop(tmp_path, capsys, monkeypatch):
    monkeypatch.chdir(tmp_path)
    return Workshop(tmp_path, capsys)
