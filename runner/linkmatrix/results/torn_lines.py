"""clang writes a warning in pieces, which `make -j` can shuffle with those of another clang.

Then no warning's place is certain. Its option is written whole, so that can still be counted.
"""

import re
from collections import Counter

_OPTION = re.compile(r" \[(-W(?!error)[^\]\s]+)\]")
_WHOLE = re.compile(
    r"(?:[^:]*[^\s:]:\d+(?:[:.]\d+(?:-\d+)?)?: |[^\s:]+: |(?=Warning))"
    r"[Ww]arning: (?!.*: warning: ).* \[-W[^\]\s]+\]"
)
# The few that rightly name no place are about the command line or the optimizer.
PLACELESS = re.compile(
    r"warning: (?P<message>.+ \[-W[\w-]*"
    r"(?:option|argument|pass-failed|frame-larger|override-module|profile|poison)[\w=-]*\])"
)
_CLANGS_TALLY = re.compile(r" generated(?: when compiling for \w+)?\.")


class Tally:
    def __init__(self) -> None:
        self.options: Counter[str] = Counter()  # with every repeat
        self._damaged = False
        self._clang = False

    @property
    def torn(self) -> bool:
        return self._damaged and self._clang

    def read(self, line: str) -> None:
        if "[-W" in line and (options := _OPTION.findall(line)):
            self.options.update(options)
            self._damaged |= not (_WHOLE.fullmatch(line) or PLACELESS.fullmatch(line))
        if " generated" in line and _CLANGS_TALLY.search(line):
            self._clang = True
