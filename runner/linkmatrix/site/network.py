"""How an image build reaches the network at this site, with no credential left in the image."""

import os
import re
import ssl
from pathlib import Path

from requests.utils import DEFAULT_CA_BUNDLE_PATH

from linkmatrix.errors import InputError
from linkmatrix.site import apt

CA_BUNDLE = ".linkmatrix/ca-certificates.crt"

_PROXY_VARIABLES = ("http_proxy", "https_proxy", "ftp_proxy", "no_proxy")
_MIRROR_VARIABLES = ("PIP_INDEX_URL", "CONDA_CHANNEL_ALIAS")
_CERTIFICATE = re.compile(rb"-----BEGIN CERTIFICATE-----[\w\s+/=]+-----END CERTIFICATE-----")
_TOKEN = re.compile(r"/t/[^/]+|\?.*")


def build_args() -> dict[str, str]:
    """Arguments for every image build. They describe the site, so they belong in no key."""
    arguments = proxies()
    for name in _MIRROR_VARIABLES:
        if value := os.environ.get(name, "").strip():
            arguments[name] = _TOKEN.sub("", apt.without_logins(value))
    return arguments


def proxies() -> dict[str, str]:
    """Docker gives these to every step of a build, with no ARG."""
    found = {}
    for name in _PROXY_VARIABLES:
        if value := os.environ.get(name) or os.environ.get(name.upper()) or _apt_proxy(name):
            found[name] = found[name.upper()] = value
    return found


def context_files() -> dict[str, bytes]:
    """Files for every build context. Each is always there, so that a COPY of it works."""
    return {CA_BUNDLE: certificates()}


def certificates() -> bytes:
    """The certificates that the host trusts, without any private key kept in the same file."""
    chosen = os.environ.get("SSL_CERT_FILE")
    try:
        found = _CERTIFICATE.findall(Path(chosen).read_bytes() if chosen else _system_bundle())
    except OSError as error:
        raise InputError(f"the CA bundle (SSL_CERT_FILE) cannot be read: {error}") from error
    if chosen and not found:
        raise InputError(f"SSL_CERT_FILE names {chosen}, which holds no PEM certificate")
    return b"".join(certificate.replace(b"\r", b"") + b"\n" for certificate in found)


def _system_bundle() -> bytes:
    # requests, which the Docker client needs anyway, knows a bundle where OpenSSL knows none.
    return Path(ssl.get_default_verify_paths().cafile or DEFAULT_CA_BUNDLE_PATH).read_bytes()


def _apt_proxy(variable: str) -> str:
    # apt's own proxy is often a package cache that refuses anything else, so it gets only plain
    # HTTP, which of the package managers apt alone uses.
    proxy = apt.setting("Acquire::http::Proxy") if variable == "http_proxy" else ""
    return proxy if "://" in proxy else ""
