"""Flat trees that can predict."""

from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING

from whybox.core.arrays import Floats
from whybox.trees.flat import FlatTrees

if TYPE_CHECKING:
    from whybox.trees.routing import Router


@dataclass(frozen=True)
class Ensemble(FlatTrees):
    """What readers write. `FlatTrees` describes the fields."""

    def predict(self, matrix: Floats) -> Floats:
        """(rows, n_features) to (rows, outputs)."""
        self.check_matrix(matrix)
        return self._router.predict(matrix)

    @cached_property
    def _router(self) -> "Router":
        from whybox.trees.routing import Router  # numba is slow to import

        return Router(self)
