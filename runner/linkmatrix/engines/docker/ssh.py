"""A connection to an engine through the user's own `ssh`, and so by their ssh_config."""

import os
import re
import shlex
import socket
import subprocess
import tempfile
import weakref
from urllib.parse import SplitResult

# The first value of an option wins, so no ssh_config can bring back a prompt or a terminal. A
# master connection would outlive its ssh, and end every other when that one is killed.
OPTIONS = (
    *("BatchMode=yes", "RequestTTY=no", "RemoteCommand=none", "ControlMaster=no"),
    *("ClearAllForwardings=yes", "ForwardAgent=no", "ForwardX11=no"),
)


class Ssh:
    """Carries what is sent to `socket` to the engine, and back."""

    def __init__(self, url: SplitResult, seconds: float) -> None:
        engine = ["--host", f"unix://{url.path}"] if url.path.strip("/") else []
        command = ["ssh", *(f"-o{option}" for option in OPTIONS)]
        command += [f"-oConnectTimeout={int(seconds) + 1}"]
        # A firewall may forget a quiet job's connection, while the engine answers on others.
        command += [f"-oServerAliveInterval={int(seconds / 2) + 1}", "-oServerAliveCountMax=2"]
        command += ["-l", url.username] if url.username else []
        command += ["-p", str(url.port)] if url.port else []
        command += [
            "--",
            url.hostname or "",
            shlex.join(["docker", *engine, "system", "dial-stdio"]),
        ]
        self.socket, theirs = socket.socketpair()
        self._said = tempfile.TemporaryFile()  # noqa: SIM115 - end() closes it
        with theirs:
            self._process = subprocess.Popen(
                command,
                stdin=theirs.fileno(),
                stdout=theirs.fileno(),
                stderr=self._said,
                env={**os.environ, "SSH_ASKPASS_REQUIRE": "never"},
                # No terminal for a jump host to prompt on, and no Ctrl-C before the clean-up.
                start_new_session=True,
            )
        weakref.finalize(self, self._process.kill)  # also at an exit that cannot wait for it

    @property
    def unused(self) -> bool:
        return self.socket.fileno() < 0 and self._process.poll() is not None

    def complaint(self) -> str:
        """Why it ended, without the login."""
        try:
            self._process.wait(1)
        except subprocess.TimeoutExpired:
            return ""
        lines = os.pread(self._said.fileno(), 1 << 16, 0).decode(errors="replace").splitlines()
        return re.sub(r"\S+@", "", " ".join(line.strip() for line in lines[-3:]))

    def end(self) -> None:
        self._process.kill()
        self._process.wait()
        self._said.close()
