"""The true attributions of an audited model, and the baselines that an explainer should beat."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd

from whybox.core.arrays import Bools, Floats
from whybox.core.errors import UnsupportedModelError
from whybox.evaluation.results import GLOBAL_WEIGHTS, RANDOM
from whybox.evaluation.sources import attributions, read_values
from whybox.evaluation.subject import Sample, Subject
from whybox.explaining.ground_truth import ground_truth

ROUNDING = 1e-12  # below this share of its row's largest, a value is a zero with rounding error
PROBE_ROWS = 100  # background rows with which to find features that do nothing alone


@dataclass(frozen=True, eq=False)
class Truths:
    by_name: dict[str, Floats]  # each (rows, features); the last is the main one
    # Features that matter to a row only together with others, which may fairly be given zero.
    idle: Bools | bool = False

    @classmethod
    def of(cls, name: str, subject: Subject, own: Mapping[str, Any] | None) -> "Truths":
        if own:
            return cls({kind: _values(kind, source, subject) for kind, source in own.items()})
        try:
            return cls._of_additive(name, subject)
        except UnsupportedModelError:
            return cls._of_trees(name, subject)

    @classmethod
    def _of_additive(cls, name: str, subject: Subject) -> "Truths":
        terms = ground_truth(
            subject.estimator,
            subject.rows,
            target=None if subject.rivals is None else "all",
            categorical=subject.options.categorical,
        )
        mias = without_rounding(read_values(name, terms, subject))
        return cls({"mias": mias, "centred": _values(name, "additive", subject)})

    @classmethod
    def _of_trees(cls, name: str, subject: Subject) -> "Truths":
        try:
            shapley = _values(name, "tree", subject)
        except UnsupportedModelError as refusal:
            raise UnsupportedModelError(
                f"The model {name!r} is neither additive nor made of readable trees, so its true "
                "attributions are unknown. Use whybox.compare, which needs no truth."
            ) from refusal
        few = Sample.draw(subject.background, PROBE_ROWS, subject.options.seed).rows()
        return cls(
            {"centred": shapley}, _values(name, "lpi", replace(subject, background=few)) == 0
        )

    @property
    def main(self) -> Floats:
        return list(self.by_name.values())[-1]

    def baselines(self, subject: Subject) -> dict[str, Floats]:
        """Noise of the truth's size, and one vector for all rows: the standardised weights."""
        truth = self.main
        noise = np.random.default_rng([subject.options.seed, 1]).normal(size=truth.shape)
        terms, columns = pd.DataFrame(truth), pd.DataFrame(subject.table.matrix)
        falls = ((terms - terms.mean()) * (columns - columns.mean())).sum() < 0
        weights = np.where(falls, -1, 1) * truth.std(axis=0)
        return {
            RANDOM: noise * np.sqrt(np.mean(truth**2)),
            GLOBAL_WEIGHTS: np.broadcast_to(weights, truth.shape),
        }


def without_rounding(values: Floats) -> Floats:
    """Ranks would otherwise order the features that a model ignores by their rounding errors."""
    sizes = np.abs(values)
    return np.where(sizes < ROUNDING * sizes.max(axis=1, keepdims=True), 0, values)


def _values(name: str, source: Any, subject: Subject) -> Floats:
    return without_rounding(attributions(name, source, subject)[0])
