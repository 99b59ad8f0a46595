"""HTML is made only here, and any other string only ever becomes text."""

from collections.abc import Iterable
from html import escape

from linkmatrix.report.json import as_json


class Markup(str):
    """HTML that is ready."""


Content = str | None | Iterable["Content"]


def joined(*content: Content) -> Markup:
    return Markup("".join(map(_markup, content)))


def tag(selector: str, *content: Content, **attributes: str | None) -> Markup:
    """The selector is a tag's name with its classes, as in `span.badge.failed`."""
    name, *classes = selector.split(".")
    spelled = "".join(
        f' {key.replace("_", "-")}="{escape(value)}"'
        for key, value in {"class": " ".join(classes) or None, **attributes}.items()
        if value is not None
    )
    return Markup(f"<{name}{spelled}>{joined(*content)}</{name}>")


def script_data(value: object) -> Markup:
    """JSON that cannot end the script element that holds it."""
    return Markup(as_json(value, separators=(",", ":")).replace("<", r"\u003c"))


def _markup(content: Content) -> str:
    if isinstance(content, str):
        return content if isinstance(content, Markup) else escape(content)
    return joined(*content or ())
