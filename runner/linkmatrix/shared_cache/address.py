"""Where a shared cache lies."""

import re
from dataclasses import dataclass
from importlib.util import find_spec
from typing import Literal
from urllib.parse import unquote

from linkmatrix.errors import InputError


@dataclass(frozen=True)
class Address:
    protocol: Literal["file", "s3"]
    path: str

    def __str__(self) -> str:
        return f"{self.protocol}://{self.path}"


def parse(url: str, given_by: str) -> Address:
    """No error repeats the URL, which may hold a password."""
    if url.startswith("/"):
        return Address("file", url)
    protocol, _, path = url.partition("://")
    if protocol.lower() == "file" and path.startswith(("/", "localhost/")):
        return Address("file", unquote(path.removeprefix("localhost")))
    if protocol.lower() != "s3":
        raise InputError(f"{given_by} must be file:///ABSOLUTE/FOLDER or s3://BUCKET/FOLDER")
    if not re.fullmatch(r"[\w.-]+(/[^@?#*]*)?", path):
        raise InputError(
            f"{given_by} must be s3://BUCKET/FOLDER and no more. Give the server in "
            "AWS_ENDPOINT_URL, and the login in AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY"
        )
    if not find_spec("s3fs"):
        raise InputError(f"{given_by}: s3:// needs s3fs: pip install 'linkmatrix[s3]'")
    return Address("s3", path.rstrip("/"))
