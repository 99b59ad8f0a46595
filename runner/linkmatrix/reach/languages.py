"""Which files are source, and what is left of their lines without the comments."""

import re
from pathlib import PurePosixPath

_C_OR_FORTRAN = {".h", ".inc"}
_C_FAMILY = {
    *(".c", ".cc", ".cp", ".cpp", ".cxx", ".c++", ".cppm", ".ixx", ".mm", ".s", ".sx", ".asm"),
    *(".hh", ".hpp", ".hxx", ".h++", ".cuh", ".inl", ".ipp", ".tcc", ".tpp", ".txx", ".cu", ".hip"),
    *_C_OR_FORTRAN,
}
_GRAMMARS = {".l", ".ll", ".y", ".yy"}
_FIXED_FORM = {".f", ".for", ".ftn", ".fpp", ".f77"}
_FREE_FORM = {".f90", ".f95", ".f03", ".f08", ".f18", ".cuf", ".fh", ".fi"}
_TEMPLATE = re.compile(r"(\.(in|cmake|cmakein|meson|tmpl|tpl|template|j2|jinja|src))+$", re.I)

LITERAL = r""" "(?:\\.|[^"\\\n])*" | (?<![0-9])'(?:\\.|[^'\\\n])*' """
_C_TOKEN = re.compile(
    rf"""
    (?P<comment> /\*.*?\*/ | //(?:\\\r?\n|[^\n])* )
    | R"(?P<fence>[^\s()\\]{{0,16}})\(.*?\)(?P=fence)"
    | \b[0-9][\w']* | {LITERAL}
    """,
    re.VERBOSE | re.DOTALL,
)
# `!$omp` and `!dir$` look like comments, and are for the compiler.
_FORTRAN_TOKEN = re.compile(
    r"""^[ \t]*#(?:\\\r?\n|.)*|(?P<comment>!(?!\$|[a-zA-Z]{3}\$).*)|"[^"\n]*"|'[^'\n]*'""", re.M
)
_SIGN_OF_C = re.compile(r"^(?![ \t]*!).*([;{},\\]|&&|\|\|)[ \t\r]*$", re.MULTILINE)
_SIGN_OF_FORTRAN = re.compile(
    r"^[ \t]*(!\s|\w+ *=[^=]|(call|end|integer|real|logical|character|parameter)\b)", re.M | re.I
)
_FIXED_FORM_COMMENT = re.compile(r"^[cC*](?!\$|[a-zA-Z]{3}\$).*", re.MULTILINE)
_SIGN_OF_FREE_FORM = re.compile(r"^(?![cd]) {0,4}[a-z]", re.MULTILINE | re.I)
_FIXED_FORM_CONTINUATION = re.compile(r"^ {5}!", re.MULTILINE)


def is_source(path: str) -> bool:
    if PurePosixPath(path).name.lower().startswith("makefile"):  # such as Makefile.inc
        return False
    return _suffix(path) in _C_FAMILY | _GRAMMARS | _FIXED_FORM | _FREE_FORM


def is_template(path: str) -> bool:
    return bool(_TEMPLATE.search(path)) and is_source(path)


def product_of(path: str) -> str:
    """What is made from a template. Any other file stands for itself."""
    return _TEMPLATE.sub("", path) if is_source(path) else path


def is_compiled_itself(path: str) -> bool:
    """Unlike a file that only a `#line` in what is made from it can name."""
    return is_source(path) and not is_template(path) and _suffix(path) not in _GRAMMARS


def has_braces(path: str) -> bool:
    return _suffix(path) in _C_FAMILY


def is_fortran(path: str) -> bool:
    return _suffix(path) in _FIXED_FORM | _FREE_FORM


def code_lines(path: str, content: bytes) -> list[str]:
    """Line n is at index n. It is empty if it holds only comments or space, as index 0 is."""
    text, suffix = content.decode("utf-8-sig", "surrogateescape"), _suffix(path)
    if suffix in _FIXED_FORM and not _SIGN_OF_FREE_FORM.search(text):
        text = _FIXED_FORM_CONTINUATION.sub("     &", _FIXED_FORM_COMMENT.sub("", text))
    code = _C_TOKEN.sub(_unless_a_comment, text)
    if is_fortran(path) or (suffix in _C_OR_FORTRAN and _reads_as_fortran(code)):
        code = _FORTRAN_TOKEN.sub(_unless_a_comment, text)
    return ["", *(line.rstrip() for line in code.split("\n"))]


def _reads_as_fortran(code: str) -> bool:
    return bool(_SIGN_OF_FORTRAN.search(code)) and not _SIGN_OF_C.search(code)


def _unless_a_comment(token: re.Match[str]) -> str:
    if token["comment"]:
        return " " + "\n" * token[0].count("\n")
    return token[0]


def _suffix(path: str) -> str:
    """For a template, that of the file which is made from it."""
    return PurePosixPath(_TEMPLATE.sub("", path)).suffix.lower()
