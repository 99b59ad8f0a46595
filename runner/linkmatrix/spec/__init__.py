"""Reading and checking matrix.yaml."""

from pathlib import Path
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from linkmatrix.spec.matrix import Matrix


def load(path: Path) -> "Matrix":
    # Not above, since a policy or a hosts file needs only this package's YAML reader.
    from linkmatrix.spec.loading import read_matrix

    return read_matrix(path)
