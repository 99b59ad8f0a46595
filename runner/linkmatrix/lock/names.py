"""What things are called in the lock. No name holds a host, so each site may use its own."""

import re
from pathlib import PurePosixPath

from linkmatrix.errors import InputError
from linkmatrix.plan.model import Job
from linkmatrix.site.credentials import Mask, credentials_in
from linkmatrix.sources.remotes import is_url, without_credentials
from linkmatrix.spec.model import Image, Source
from linkmatrix.store import key_of


def image_name(job_id: str) -> str:
    return job_id.removeprefix("image:")


def ref_name(ref: str) -> str:
    """As Docker tells: what stands before the first slash is a host if it looks like one."""
    return re.sub(r"^(localhost|[^/]*[.:][^/]*)/", "", ref)


def source_name(source: Source) -> str | None:
    """None for a folder, which is not locked."""
    if source.git is not None:
        *above, repository = _path(source.git)
        shown = map(_unless_a_token, above) if is_url(source.git) else above
        return f"git {'/'.join([*shown, repository])} {source.ref}"
    if source.url is not None:
        return f"url {_path(source.url)[-1]} {(source.sha256 or '').lower()[:12]}"
    return None if source.debian is None else f"debian {source.debian}"


def former_name(source: Source) -> str | None:
    """In a lock that was written before owners that may be tokens were hashed."""
    return source.git and f"git {'/'.join(_path(source.git))} {source.ref}"


def definition(job: Job) -> str:
    """A credential stays out, since a guess at it could be tested against the hash."""
    return definitions(job)[0]


def definitions(job: Job) -> tuple[str, str]:
    """Those that a lock may hold for the image. Locks of format 1 also hashed its credentials."""
    spec = job.spec
    assert isinstance(spec, Image)
    mask = Mask(credentials_in(spec.args))
    shown = {name: mask.hide_in_text(value) for name, value in spec.args.items()}
    origin = [spec.debian, spec.ref and ref_name(spec.ref), job.image]
    return key_of([*origin, shown])[:16], key_of([*origin, spec.args])[:16]


def distinct(names: dict[str, str]) -> dict[str, str]:
    """Two things under one name would both be built from what is locked for one of them."""
    first: dict[str, str] = {}
    for thing, name in names.items():
        if first.setdefault(name, thing) != thing:
            both = without_credentials(f"{first[name]} and {thing}")
            raise InputError(f"a lock names no host, so it cannot tell apart {both}")
    return names


def _unless_a_token(owner: str) -> str:
    """Some servers take a token as a part of the path, so only plain words are shown."""
    words = re.findall(r"[^-_.~]+", owner)
    plain = all(w.isalpha() and (w.islower() or w.isupper() or w.istitle()) for w in words)
    return owner if plain else key_of(owner)[:8]


def _path(location: str) -> tuple[str, ...]:
    """The last two parts of its path: those above differ between mirrors, and may hold a token."""
    if is_url(location):
        location = re.sub(r"^(\w[\w+.-]*://[^/]*|[^/]+:)|[?#].*", "", location)
    return PurePosixPath(location.strip("/")).parts[-2:] or (".",)
