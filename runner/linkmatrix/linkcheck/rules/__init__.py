"""Every rule over a process. A new one is a function, and a line in its module's `RULES`."""

from linkmatrix.linkcheck.device import rules as device
from linkmatrix.linkcheck.rules import exports, libraries, loading, symbols, versions

RULES = (
    *libraries.RULES,
    *symbols.RULES,
    *versions.RULES,
    *loading.RULES,
    *exports.RULES,
    *device.RULES,
)
