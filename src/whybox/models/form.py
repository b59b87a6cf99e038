"""The one form in which models are read: scores = link(trees + terms).

The trees and the additive terms are over derived columns, each of which knows the players that it
depends on. Together they give a row's margins. Wrappers only rearrange this form.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from whybox.core.arrays import Floats
from whybox.core.errors import UnsupportedModelError
from whybox.core.table import Table
from whybox.models.links import Affine, Beside, Chain, Link
from whybox.models.sources import Sources, identity
from whybox.models.terms import Addend, ColumnTerms, Terms
from whybox.models.trees import Trees, joined

FLOAT64_TOLERANCE = 1e-9
FLOAT32_TOLERANCE = 1e-5


@dataclass(frozen=True, eq=False)
class Form:
    """It has trees, terms or both, with the same number of margins."""

    trees: Trees | None = None
    terms: Terms | None = None
    link: Link | None = None  # None if the margins are the scores
    tolerance: float = FLOAT64_TOLERANCE  # the relative precision of the model's own arithmetic
    check_rows: Callable[[Table], None] | None = None  # refuses rows that belie the sources

    @classmethod
    def additive(cls, columns: ColumnTerms, sources: Sources | int) -> "Form":
        """Of an estimator with a term for each of its columns: derived ones, or so many inputs."""
        sources = identity(sources) if isinstance(sources, int) else sources
        addend = Addend(columns, sources, np.eye(len(columns.intercept)))
        return cls(terms=Terms((addend,), columns.intercept), tolerance=FLOAT32_TOLERANCE)

    @property
    def n_margins(self) -> int:
        if self.trees is not None:
            return len(self.trees.ensemble.base)
        assert self.terms is not None
        return len(self.terms.base)

    @property
    def n_inputs(self) -> int:
        return self.trees.sources.shape[1] if self.trees else self.terms.players  # type: ignore[union-attr]

    @property
    def width(self) -> int:
        """How many scores a row has."""
        return self.scores(np.ones((1, self.n_margins))).shape[1]

    def margins(self, inputs: Any) -> Floats:
        """`model.transform`'s rows to (rows, margins)."""
        total: Any = 0.0
        if self.trees is not None:
            total = self.trees.ensemble.predict(self.trees.encode(inputs))
        if self.terms is not None:
            total = total + self.terms.encode(inputs).sum(axis=1) + self.terms.base
        return total

    def scores(self, margins: Floats) -> Floats:
        """(n, margins) to (n, width)."""
        return margins if self.link is None else self.link(margins)

    def then(self, link: Link | None) -> "Form":
        """The form of `link(scores)`."""
        if link is None:
            return self
        return replace(self, link=link if self.link is None else Chain(self.link, link))

    def mapped(self, matrix: Floats, shift: Floats | float = 0.0) -> "Form":
        """The form of `scores @ matrix + shift`. Without a link, it stays without."""
        if self.link is not None:
            return self.then(Affine(matrix, shift))
        trees = self.trees and self.trees.mapped(matrix, shift)
        terms = self.terms and self.terms.mapped(matrix, 0.0 if trees else shift)
        return replace(self, trees=trees, terms=terms)

    def after(self, steps: tuple[Any, ...], sources: Sources) -> "Form":
        """The form of a pipeline that runs `steps` first. `sources` are those of their outputs."""
        if sources.shape[0] != self.n_inputs:
            raise refusal("The model takes other columns than its pipeline gives")
        trees = self.trees and self.trees.after(steps, sources)
        return replace(self, trees=trees, terms=self.terms and self.terms.after(steps, sources))


def beside(forms: Sequence[Form]) -> Form:
    """The form whose scores are those of `forms`, side by side. They take the same inputs."""
    if len(forms) == 1:
        return forms[0]
    sizes = [form.n_margins for form in forms]
    *offsets, margins = np.cumsum([0, *sizes]).tolist()
    placed = list(zip(forms, offsets, strict=True))
    trees = terms = None
    if wooded := [(form.trees, offset) for form, offset in placed if form.trees]:
        trees = joined([part for part, _ in wooded], [offset for _, offset in wooded], margins)
    if parts := [f.terms.mapped(np.eye(f.n_margins, margins, at)) for f, at in placed if f.terms]:
        addends = tuple(addend for part in parts for addend in part.addends)
        terms = Terms(addends, np.sum([part.base for part in parts], axis=0))
    links = tuple(form.link for form in forms)
    link = Beside(links, tuple(sizes)) if any(links) else None
    return Form(trees, terms, link, max(form.tolerance for form in forms))


def averaged(forms: Sequence[Form], weights: Any = None) -> Form:
    """The form of the weighted mean of the scores of `forms`."""
    weights = np.ones(len(forms)) if weights is None else np.asarray(weights, np.float64)
    matrix = np.kron(weights[:, None] / weights.sum(), np.eye(forms[0].width))
    return beside(forms).mapped(matrix)


def refusal(cause: str, remedy: str = "", depth: int = 1) -> UnsupportedModelError:
    """Worded to serve as an error, and as the note on a result that was sampled instead."""
    return UnsupportedModelError(
        f"{cause}, so it can only be sampled as a black box (method='kernel'). "
        f"{remedy and remedy + '.'}".strip(),
        depth,
    )
