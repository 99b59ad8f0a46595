"""Install conda-forge's UCC alone, to work with Debian's UCX.

Usage: install_ucc.py ROOT
"""

import asyncio
import re
import sys
from pathlib import Path

from conda_create import create, finish

# The last release that conda-forge built against UCX 1.18, which is Debian's.
UCC = "ucc=1.4.4"
ALL_BUT_UCC = re.compile(r"(?!ucc$).*")

if __name__ == "__main__":
    asyncio.run(create(Path(sys.argv[1]), [UCC], leave_out=ALL_BUT_UCC))
    finish()
