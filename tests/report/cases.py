"""Results to report on."""

import numpy as np
import pandas as pd

import whybox as wb
from whybox.methods.registry import method_of
from whybox.results.record import Record

MARKUP = "</script><script>window.hacked=1</script><b>"
FORMULA = r"$\bad_ in $US"  # Matplotlib fails on this, if it reads it as mathematics


def explanation(values, data=None, method="kernel", background_rows=100, **fields):
    """An exact explanation with these values, unless `fields` say otherwise."""
    values, method = np.array(values, float), method_of(method)
    if data is None:
        data = pd.DataFrame(values * 10).add_prefix("x")
    usual = {
        "values": values,
        "base_values": np.ones(values[:, 0].shape),
        "predictions": 1 + values.sum(axis=1),
        "std_errors": np.zeros(values.shape),
        "doubts": np.full(len(values), "", object),
        "feature_names": list(data.columns),
        "data": data,
        "output": "prediction",
        "targets": None,
        "model_rows": 0,
        "record": Record(method.name, method.declaration, background_rows=background_rows),
    }
    return wb.Explanation(**usual | fields)


def awkward(rows=40, **fields):
    """Every kind of column, under names that programs misread. Every fifth row is flagged."""
    n = np.arange(rows)
    data = pd.DataFrame(
        {
            MARKUP: np.array([MARKUP, FORMULA, None], object)[n % 3],
            FORMULA: np.where(n % 7, n / 7, np.nan),
            "возраст": pd.array([None, *n[1:]], "Int64"),
            "long_" * 40: n % 2 == 0,
            "_day": pd.Timestamp("2020-01-01", tz="UTC") + pd.to_timedelta(n, "D"),
            "level": pd.Categorical(n % 20),
        },
        index=[MARKUP, *(f"id{i}" for i in n[1:])],
    )
    values = np.random.default_rng(0).normal(size=data.shape) * [32, 16, 8, 4, 2, 1]
    doubts = np.where(n % 5, "", MARKUP).astype(object)
    errors = np.full(data.shape, 0.5)
    return explanation(values, data, **{"doubts": doubts, "std_errors": errors} | fields)


def three_classes():
    values = np.random.default_rng(0).normal(size=(30, 2, 3))
    data = pd.DataFrame({"a": np.arange(30), "b": np.arange(30) / 2})
    return explanation(values, data, targets=np.array(["x", "y", "z"]), output="margin")
