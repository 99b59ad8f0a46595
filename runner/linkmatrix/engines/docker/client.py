"""The connection to a Docker engine, and its faults in the user's terms."""

import os
import threading
from collections.abc import Iterator
from contextlib import contextmanager

import docker
import requests
import urllib3
from docker.context import ContextAPI
from docker.errors import APIError, DockerException

from linkmatrix.errors import InfrastructureError

# Loading an image or removing a large container can take minutes on a busy disk.
CALL_SECONDS = 900
CONNECT_SECONDS = 20

FAULTS = (DockerException, requests.RequestException, urllib3.exceptions.HTTPError, ConnectionError)


class Clients:
    """One client for each thread, since the library's are not safe to share."""

    def __init__(self) -> None:
        self._local = threading.local()
        context = os.environ.get("DOCKER_CONTEXT")
        # The library would take the default engine instead, without a word.
        if context and not os.environ.get("DOCKER_HOST") and not ContextAPI.get_context(context):
            raise InfrastructureError(f"DOCKER_CONTEXT names {context!r}, which does not exist")
        try:
            with _connect("auto", CONNECT_SECONDS) as first:
                self._version = first.api_version
        except FAULTS as error:
            where = os.environ.get("DOCKER_HOST", "the default socket")
            raise InfrastructureError(
                f"no Docker engine answers at {where} ({_cause(error)}). "
                "Start one, or run without containers with --engine host; "
                "`linkmatrix doctor` says more."
            ) from error

    @property
    def api(self) -> docker.APIClient:
        if not hasattr(self._local, "api"):
            self._local.api = _connect(self._version, CALL_SECONDS)
        api: docker.APIClient = self._local.api
        return api


def _connect(version: str, timeout: int) -> docker.APIClient:
    return docker.from_env(version=version, timeout=timeout, use_ssh_client=True).api


@contextmanager
def engine_faults() -> Iterator[None]:
    try:
        yield
    except FAULTS as error:
        raise InfrastructureError(f"Docker: {_cause(error)}") from error


def _cause(error: BaseException) -> str:
    if isinstance(error, APIError):
        return str(error.explanation or error)
    while inner := error.__cause__ or error.__context__:
        error = inner
    return str(error)
