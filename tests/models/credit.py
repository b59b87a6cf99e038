"""A small table of applicants, and the comparison of any set-up with enumeration."""

import numpy as np
import pandas as pd

import whybox as wb
from tests.oracles import enumerate_shapley

rng = np.random.default_rng(0)
N = 240
X = pd.DataFrame(
    {
        "debt": rng.gamma(2, 1, N),
        "income": rng.gamma(4, 1, N) + 0.5,
        "age": rng.normal(size=N),
        "term": rng.integers(1, 5, N).astype(float),
    }
)
AMOUNT = X.debt / X.income + np.sin(2 * X.age) + 0.3 * X.term * (X.age > 0) + 2
BAD = (AMOUNT + rng.normal(0, 0.4, N) > 3).astype(int)
GRADE = np.array(["a", "b", "c"])[pd.qcut(AMOUNT + rng.normal(0, 0.3, N), 3, labels=False)]
LABELS = np.column_stack([BAD, X.debt > 2]).astype(int)
JOBS = X.drop(columns="age").assign(job=pd.Series(GRADE, dtype=object).where(X.age < 1, "d"))


def assert_shapley(model, predict, methods, rows=X, scale=None, tolerance=1e-6, **options):
    """Small games are enumerated by every method, so links of trees must match too."""
    some, background = rows[:5], rows[5:14]
    expected, base = enumerate_shapley(predict, some, background)
    target = "all" if expected.ndim == 3 else None
    e = wb.explain(model, some, background, target=target, **options)
    assert e.method in methods.split(), e.record.notes
    assert scale in (None, e.output)
    limit = tolerance * np.abs(np.asarray(predict(rows))).max()
    np.testing.assert_allclose(e.predictions, predict(some), rtol=0, atol=limit)
    np.testing.assert_allclose(e.values, expected, rtol=0, atol=limit)
    np.testing.assert_allclose(e.base_values[0], base, rtol=0, atol=limit)
    return e


def chance(model):
    """Of the positive class, or of every class if there are more than two."""
    return lambda rows: np.squeeze(model.predict_proba(rows)[:, int(len(model.classes_) == 2) :])
