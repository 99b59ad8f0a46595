"""The forms in which programs write a secret, and the search for them in files."""

import json
import os
import re
import zipfile
from base64 import b64encode
from collections.abc import Collection, Iterator
from contextlib import suppress
from pathlib import Path
from urllib.parse import quote, quote_plus
from xml.sax.saxutils import escape

from linkmatrix.compression import FAULTS, Readable, decompressor

_CHUNK = 1 << 20
_SHORTEST_BASE64 = 8
_MOST_LINES = 100
# RuntimeError is zipfile's answer to an encrypted member, or to a method that it lacks.
_DAMAGE = (*FAULTS, RuntimeError, zipfile.BadZipFile)


def spellings(secret: str) -> set[bytes]:
    """As it is, and as it stands in an address, XML, JSON, bash's quoting and base64."""
    raw = os.fsencode(secret)
    texts = {
        secret,
        quote(raw, safe=""),
        quote_plus(raw),
        escape(secret),
        escape(secret, {'"': "&quot;"}),
        escape(secret, {'"': "&quot;", "'": "&apos;"}),
        json.dumps(secret)[1:-1],
        secret.replace("'", "'\\''"),
        re.sub(r'([\\"$`])', r"\\\1", secret),  # export -p
        re.sub(r"([^\w@%+=:./~#-])", r"\\\1", secret),  # printf %q
    }
    return {*map(os.fsencode, texts), *_in_base64(raw)}


def _in_base64(secret: bytes) -> Iterator[bytes]:
    """Wherever it starts among three bytes, the letters that depend on none of its neighbours."""
    for offset, first in enumerate((0, 2, 3)):
        last = (offset + len(secret)) * 8 // 6
        letters = b64encode(bytes(offset) + secret)[first:last]
        if len(letters) >= _SHORTEST_BASE64:
            yield letters
    # `base64` and openssl break their lines.
    whole = b64encode(secret)[: len(secret) * 8 // 6]
    for width in (64, 76):
        lines = [whole[start : start + width] for start in range(0, len(whole), width)]
        yield from (line for line in lines[:_MOST_LINES] if len(line) >= _SHORTEST_BASE64)


def in_file(path: Path, forms: Collection[bytes]) -> bool:
    with path.open("rb") as file:
        return _in_stream(file, forms) or in_compressed(path, forms)


def in_compressed(path: Path, forms: Collection[bytes]) -> bool:
    """Whether what a compressed file or a zip holds has one of them."""
    with suppress(*_DAMAGE):
        return any(_in_stream(stream, forms) for stream in _unpacked(path))
    return False


def _unpacked(path: Path) -> Iterator[Readable]:
    with path.open("rb") as file:
        magic = file.read(8)
        file.seek(0)
        if decompress := decompressor(magic):
            yield decompress(file)
        elif magic.startswith(b"PK"):
            archive = zipfile.ZipFile(file)
            yield from map(archive.open, archive.infolist())


def _in_stream(stream: Readable, forms: Collection[bytes]) -> bool:
    overlap, data = max(map(len, forms)), b""
    while chunk := stream.read(_CHUNK):
        data = data[-overlap:] + chunk
        if any(form in data for form in forms):
            return True
    return False
