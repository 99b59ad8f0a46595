"""The server that holds a project's pull requests: their addresses, refs and API."""

import os
import re
from dataclasses import dataclass
from enum import Enum
from threading import Lock
from typing import Any, NamedTuple
from urllib.parse import quote, urlsplit

import requests

from linkmatrix.background import in_background
from linkmatrix.errors import InputError
from linkmatrix.sources.remote import FULL_HASH, is_url, without_credentials

API_SECONDS = 4  # for a whole answer

_NUMBER = r"(?P<number>[1-9][0-9]{0,8})"
_BY_NUMBER = re.compile(rf"[#!]?{_NUMBER}")
# What follows the number is a tab of the page, such as /files, or a comment on it.
_BY_URL = re.compile(rf"(?P<url>.+?)(?:/pulls?|(?:/-)?/merge_requests)/{_NUMBER}(?:[/?#].*)?")


class Kind(Enum):
    """The value is the folder of the requests' refs."""

    GITHUB = "refs/pull"
    GITLAB = "refs/merge-requests"


class RequestName(NamedTuple):
    number: int
    url: str | None  # of the repository


@dataclass(frozen=True, slots=True)
class Details:
    """What only the API knows of a request."""

    description: str
    base: str  # a branch's name
    is_merged: bool
    merged_as: str | None  # the last commit that merging it added to base


def request_name(text: str) -> RequestName:
    if found := _BY_NUMBER.fullmatch(text.strip()):
        return RequestName(int(found["number"]), None)
    found = _BY_URL.fullmatch(text.strip())
    if found and "://" in found["url"] and _origin(found["url"]):
        return RequestName(int(found["number"]), found["url"])
    raise InputError(
        f"--pr: {without_credentials(text)!r} is neither a number nor the URL of a pull request, "
        "such as https://github.com/OWNER/NAME/pull/12"
    )


class _Origin(NamedTuple):
    scheme: str
    host: str
    port: int | None

    def __str__(self) -> str:
        host = f"[{self.host}]" if ":" in self.host else self.host
        return f"{self.scheme}://{host}" + (f":{self.port}" if self.port else "")


class _Settings(NamedTuple):
    """The variables are those that each forge's own CI sets."""

    public_server: str
    server_variable: str
    api_variable: str
    token_variables: tuple[str, ...]


_SETTINGS = {
    Kind.GITHUB: _Settings(
        "https://github.com", "GITHUB_SERVER_URL", "GITHUB_API_URL", ("GH_TOKEN", "GITHUB_TOKEN")
    ),
    Kind.GITLAB: _Settings(
        "https://gitlab.com", "CI_SERVER_URL", "CI_API_V4_URL", ("GITLAB_TOKEN",)
    ),
}


class Api:
    """Once it has failed to answer, it is asked no more."""

    def __init__(self, kind: Kind, requests_url: str, token: str) -> None:
        self._kind, self._requests_url, self._token = kind, requests_url, token
        self._known: dict[int, Details | None] = {}
        self._is_down = False
        self._lock = Lock()

    def details(self, number: int) -> Details | None:
        with self._lock:
            if number not in self._known and not self._is_down:
                self._known[number] = _details(self._kind, self._get(number))
            return self._known.get(number)

    def _get(self, number: int) -> object:
        def ask() -> object:
            url = f"{self._requests_url}/{number}"
            # requests drops the token on a redirection to another server.
            headers = {"Authorization": f"Bearer {self._token}"} if self._token else {}
            response = requests.get(url, headers=headers, timeout=API_SECONDS)
            return response.json() if response.ok else None

        try:
            # The time-out of requests bounds neither a name's lookup nor an answer that trickles.
            return in_background(ask).result(API_SECONDS)
        except Exception:  # a time-out, or whatever the libraries below requests raise
            self._is_down = True
            return None


def api_of(url: str, kind: Kind) -> Api | None:
    """None for a repository that is not on a server."""
    origin = _origin(url) if is_url(url) else None
    if origin is None or origin.scheme == "file":
        return None
    settings = _SETTINGS[kind]
    own = _origin(os.environ.get(settings.server_variable) or settings.public_server)
    over_http = origin.scheme in ("http", "https")
    root, token = "", ""
    if own and own.host == origin.host and (own.port == origin.port or not over_http):
        origin = own
        root = os.environ.get(settings.api_variable, "").rstrip("/")
        token = next(filter(None, map(os.environ.get, settings.token_variables)), "").strip()
    elif not over_http:
        origin = _Origin("https", origin.host, None)
    project = _project(url)
    if kind == Kind.GITLAB:
        root = root or f"{origin}/api/v4"
        return Api(kind, f"{root}/projects/{quote(project, safe='')}/merge_requests", token)
    if not root:
        root = "https://api.github.com" if origin.host == "github.com" else f"{origin}/api/v3"
    return Api(kind, f"{root}/repos/{quote(project)}/pulls", token)


def _as_url(location: str) -> str:
    """git's `user@host:path` is short for an ssh URL."""
    return location if "://" in location else "ssh://" + location.replace(":", "/", 1)


def _origin(location: str) -> _Origin | None:
    try:
        parts = urlsplit(_as_url(location))
        return _Origin(parts.scheme, parts.hostname or "", parts.port)
    except ValueError:
        return None


def _project(location: str) -> str:
    return urlsplit(_as_url(location)).path.strip("/").removesuffix(".git")


def _details(kind: Kind, answer: Any) -> Details | None:
    """None for an answer of another shape, such as a proxy may give."""
    try:
        if kind == Kind.GITHUB:
            text, base, merged = answer["body"], answer["base"]["ref"], answer.get("merged")
        else:
            text, base = answer["description"], answer["target_branch"]
            merged = answer.get("state") == "merged"
    except (KeyError, TypeError):
        return None
    if not isinstance(base, str) or not isinstance(text, str | None):
        return None
    # Of an open request, GitHub gives its trial merge here.
    last = str(answer.get("merge_commit_sha") or answer.get("squash_commit_sha"))
    merged_as = last if merged and FULL_HASH.fullmatch(last) else None
    return Details(text or "", base, bool(merged), merged_as)
