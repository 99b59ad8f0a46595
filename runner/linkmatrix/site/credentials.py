"""Finds the credentials among variables, and takes them out of what is shown."""

import re
from collections.abc import Iterable, Mapping
from typing import BinaryIO
from urllib.parse import unquote
from xml.sax.saxutils import escape

HIDDEN = b"***"
PROXY_VARIABLES = ("http_proxy", "https_proxy", "ftp_proxy", "all_proxy", "no_proxy")

# A shorter one would also be found in words and numbers that have nothing to do with it.
_SHORTEST = 6
_SECRET_NAME = re.compile(
    r"(TOKEN|PASSWORD|PASSWD|PASSPHRASE|SECRET|CREDENTIALS?|(^|_)(PASS|AUTH)"
    r"|(ACCESS|API|LICEN[CS]E|PRIVATE|SECRET)_?KEY)$",
    re.IGNORECASE,
)
_LOGIN = re.compile(r"://([^/\s]+)@")
_SECRET_PARAMETER = re.compile(r"[?&]([\w-]+)=([^&\s]+)")


def credentials_in(variables: Mapping[str, str]) -> set[bytes]:
    """Logins and tokens in addresses, and the values of variables that are named as secrets."""
    found = set()
    for name, value in variables.items():
        secrets = [value, *value.splitlines()] if _SECRET_NAME.search(name) else []
        for parameter, content in _SECRET_PARAMETER.findall(value):
            if _SECRET_NAME.search(parameter):
                secrets.append(content)
        # curl and others take a proxy with no scheme.
        is_bare_proxy = name.lower() in PROXY_VARIABLES and "://" not in value
        for login in _LOGIN.findall(f"://{value}" if is_bare_proxy else value):
            user, has_password, password = login.partition(":")
            if has_password:
                found.add(login)
            # A token often stands where the user would, and is longer than a user's name.
            secrets += [password, user] if len(user) >= 16 else [password]
        for secret in (*secrets, *map(unquote, secrets), *map(escape, secrets)):
            if len(secret) >= _SHORTEST:
                found.add(secret)
    return {secret.encode(errors="surrogateescape") for secret in found}


class Mask:
    """Hides credentials in a stream, wherever its pieces are cut."""

    def __init__(self, credentials: Iterable[bytes] = ()) -> None:
        self._credentials = sorted(credentials, key=len, reverse=True)
        self._pattern = re.compile(b"|".join(map(re.escape, self._credentials)))
        self._held = b""

    def feed(self, data: bytes) -> bytes:
        """What can be shown by now. An end that may be the start of a credential is held back."""
        if not self._credentials:
            return data
        data = self._held + data
        cut = self._undecided_from(data)
        for found in self._pattern.finditer(data):
            if found.start() < cut < found.end():
                cut = found.start()
        self._held = data[cut:]
        return self.hide(data[:cut])

    def rest(self) -> bytes:
        held, self._held = self._held, b""
        return self.hide(held)

    def copy(self, source: BinaryIO, target: BinaryIO) -> None:
        while data := source.read(1 << 20):
            target.write(self.feed(data))
        target.write(self.rest())

    def hide(self, data: bytes) -> bytes:
        return self._pattern.sub(HIDDEN, data) if self._credentials else data

    def hide_in_text(self, text: str) -> str:
        return self.hide(text.encode(errors="surrogateescape")).decode(errors="surrogateescape")

    def _undecided_from(self, data: bytes) -> int:
        longest = len(self._credentials[0])
        for start in range(max(len(data) - longest + 1, 0), len(data)):
            if any(credential.startswith(data[start:]) for credential in self._credentials):
                return start
        return len(data)
