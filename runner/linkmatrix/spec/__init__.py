"""Reading and checking matrix.yaml."""

from linkmatrix.spec.loading import load
from linkmatrix.spec.matrix import Matrix

__all__ = ["Matrix", "load"]
