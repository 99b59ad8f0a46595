"""Parses XML as test tools write it, within limits, since the code under test wrote it."""

import codecs
import re
from functools import lru_cache
from pathlib import Path
from typing import NoReturn
from xml.etree.ElementTree import Element, TreeBuilder
from xml.parsers import expat

from linkmatrix.errors import InputError

MAX_BYTES = 64 << 20
MAX_ELEMENTS = 2_000_000
MAX_DEPTH = 100

# Tools copy a test's output into their XML, with colour codes and control characters that XML
# forbids, raw or as character references.
_COLOURS = re.compile(rb"\x1b\[[0-9;]*[mK]")
_REFERENCES = re.compile(
    rb"&#(?:(?:0*27|x0*1[bB]);\[[0-9;]*[mK]"
    rb"|0*(?:[0-8]|1[124-9]|2[0-9]|3[01]);|x0*(?:[0-8bcefBCEF]|1[0-9a-fA-F]);)"
)
_CONTROLS = bytes(code for code in range(32) if code not in b"\t\n\r")


def parse(path: Path) -> Element:
    """The root element. Names are in lower case, and tags have no namespace prefix."""
    builder = TreeBuilder()
    depth = elements = 0

    def start(tag: str, attributes: dict[str, str]) -> None:
        nonlocal depth, elements
        depth, elements = depth + 1, elements + 1
        if depth > MAX_DEPTH:
            raise InputError(f"{path}: is nested deeper than the limit of {MAX_DEPTH} levels")
        if elements > MAX_ELEMENTS:
            raise InputError(f"{path}: holds more than the limit of {MAX_ELEMENTS:,} elements")
        if not "".join(attributes).islower():
            attributes = {key.lower(): value for key, value in attributes.items()}
        builder.start(_name(tag), attributes)

    def end(tag: str) -> None:
        nonlocal depth
        depth -= 1
        builder.end(_name(tag))

    def refuse_entity(*_: object) -> NoReturn:
        raise InputError(f"{path}: its DOCTYPE declares entities, which are not accepted")

    parser = expat.ParserCreate()
    parser.buffer_text = True
    parser.StartElementHandler = start
    parser.EndElementHandler = end
    parser.CharacterDataHandler = builder.data
    parser.EntityDeclHandler = refuse_entity
    try:
        parser.Parse(_read(path), True)
    except expat.ExpatError as error:
        raise InputError(
            f"{path}: is not valid XML: {error}; "
            "it may be cut short, or not in its declared encoding (UTF-8 by default)"
        ) from error
    except (LookupError, ValueError) as error:
        raise InputError(f"{path}: its encoding cannot be read ({error}); use UTF-8") from error
    return builder.close()


@lru_cache(maxsize=256)
def _name(tag: str) -> str:
    return tag.rpartition(":")[2].lower()


def _read(path: Path) -> bytes:
    try:
        if not path.is_file():  # opening a pipe would wait for ever
            raise InputError(f"{path}: {'is not a file' if path.exists() else 'no such file'}")
        if path.stat().st_size > MAX_BYTES:
            raise InputError(f"{path}: is larger than the limit of {MAX_BYTES >> 20} MiB")
        data = path.read_bytes()
    except OSError as error:
        raise InputError(f"{path}: cannot be read: {error.strerror}") from error
    if data.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)):
        return data  # here the bytes of control characters are parts of letters
    data = _REFERENCES.sub(b"", _COLOURS.sub(b"", data)).translate(None, _CONTROLS).lstrip()
    if not data:
        raise InputError(f"{path}: is empty")
    return data
