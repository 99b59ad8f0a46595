"""Every rule over a process. A new one is a function, and a line in its module's `RULES`."""

from linkmatrix.linkcheck.rules import device as device
from linkmatrix.linkcheck.rules import exports, libraries, rpath, symbols, versions

RULES = (
    *libraries.RULES,
    *symbols.RULES,
    *versions.RULES,
    *rpath.RULES,
    *exports.RULES,
    *device.RULES,
)
