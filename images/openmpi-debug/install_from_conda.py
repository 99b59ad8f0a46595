"""Install what Debian lacks, with none of conda's dependencies, to work with Debian's libraries.

Usage: install_from_conda.py ROOT
"""

import asyncio
import re
import sys
from pathlib import Path

from conda_create import create, finish

# That UCC is the last that conda-forge built against UCX 1.18, which is Debian's.
PACKAGES = ["ucc=1.4.4", "knem-headers", "xpmem"]
ALL_OTHERS = re.compile(r"(?!(ucc|knem-headers|xpmem)$).*")

if __name__ == "__main__":
    asyncio.run(create(Path(sys.argv[1]), PACKAGES, leave_out=ALL_OTHERS))
    finish()
