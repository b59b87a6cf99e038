"""Naive Bayes: the term of column j for class c is log P(xⱼ | c); the intercept is log P(c)."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from whybox.core.arrays import Floats
from whybox.core.containers import kinds_of
from whybox.models.terms import ColumnTerms, Linear, Owners, as_matrix, by_output


@dataclass(frozen=True, eq=False)
class Normal:
    means: Floats  # (classes, inputs)
    variances: Floats  # (classes, inputs)
    intercept: Floats

    def summed(self, inputs: Any, owners: Owners) -> Floats:
        matrix = as_matrix(inputs)
        return by_output(
            [
                owners.total((matrix - mean) ** 2 / (-2 * var) - np.log(2 * np.pi * var) / 2)
                for mean, var in zip(self.means, self.variances, strict=True)
            ]
        )


@dataclass(frozen=True, eq=False)
class Bernoulli:
    log_present: Floats  # (classes, inputs)
    threshold: float | None
    intercept: Floats

    def summed(self, inputs: Any, owners: Owners) -> Floats:
        matrix = as_matrix(inputs)
        present = matrix if self.threshold is None else matrix > self.threshold
        # Every column's "absent" term, then a change where it is present: zeros stay implicit.
        log_absent = np.log(1 - np.exp(self.log_present))
        changes = Linear(self.log_present - log_absent, self.intercept)
        return changes.summed(present, owners) + owners.total(log_absent).T


@dataclass(frozen=True, eq=False)
class Categorical:
    tables: list[Floats]  # for each input, (classes, levels)
    intercept: Floats

    def summed(self, inputs: Any, owners: Owners) -> Floats:
        codes = as_matrix(inputs).astype(np.intp).T
        by_input = np.stack(  # (classes, rows, inputs)
            [table[:, column] for table, column in zip(self.tables, codes, strict=True)], axis=-1
        )
        return by_output([owners.total(terms) for terms in by_input])


def read_bayes(final: Any) -> ColumnTerms | None:
    kinds = kinds_of(final)
    if "GaussianNB" in kinds:
        return Normal(final.theta_, final.var_, np.log(final.class_prior_))
    if "BernoulliNB" in kinds:
        return Bernoulli(final.feature_log_prob_, final.binarize, final.class_log_prior_)
    if "CategoricalNB" in kinds:
        return Categorical(final.feature_log_prob_, final.class_log_prior_)
    if "MultinomialNB" in kinds:
        return Linear(final.feature_log_prob_, final.class_log_prior_)
    if "ComplementNB" in kinds:  # it ignores the priors
        return Linear(final.feature_log_prob_, np.zeros(len(final.classes_)))
    return None
