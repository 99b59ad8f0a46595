"""Copyright notices, in which two versions of a change may differ."""

import re

# A notice that holds no code: alone on its line, or in a comment, where it may go on indented.
_COPYRIGHT = re.compile(
    rb"""
    ^[ \t]*+ (?P<comment> \* | \# | // | ! | dnl | \.\. )? [ \t]*
    Copyright [ ]+ (?: \([cC]\) | \xc2\xa9 | \d{4} ) [^\n*\\]* \n
    (?: [ \t]*+ (?P=comment) [ \t]{8,}+
        (?! define | undef | include | if | el | endif | pragma | error ) [-\w ,.()&']* \r?\n )*
    | ^[ \t]*+ /\* [ \t]* Copyright [^\n*\\]* \*/ [ \t\r]* \n
    """,
    re.MULTILINE | re.VERBOSE,
)


def without_copyright(text: bytes) -> bytes:
    return _COPYRIGHT.sub(b"", text)
