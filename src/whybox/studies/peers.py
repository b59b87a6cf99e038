"""The lime and shap packages, which the papers used, called on a function with one score a row."""

import logging
from collections.abc import Callable, Sequence
from importlib.util import find_spec

import numpy as np

from whybox.core.arrays import Floats

Function = Callable[[Floats], Floats]


def installed(package: str) -> bool:
    return find_spec(package) is not None


def lime_package(
    function: Function, background: Floats, categorical: Sequence[int], samples: int, seed: int
) -> Function:
    """Do the set-up, and give a function from rows to their attributions."""
    from lime.lime_tabular import LimeTabularExplainer

    features = background.shape[1]
    explainer = LimeTabularExplainer(
        background, "regression", categorical_features=list(categorical), random_state=seed
    )

    def weights(row: Floats) -> list[float]:
        found = explainer.explain_instance(
            row, function, num_features=features, num_samples=samples
        )
        return [weight for _, weight in sorted(found.local_exp[1])]  # label 0 is negated

    return lambda rows: np.array([weights(row) for row in rows])


def shap_package(function: Function, rows: Floats, background: Floats, samples: int) -> Floats:
    import shap

    logging.getLogger("shap").setLevel(logging.ERROR)  # it objects to a background of this size
    explainer = shap.KernelExplainer(function, background)
    # By default it keeps only ten features.
    return explainer.shap_values(rows, nsamples=samples, l1_reg=False, silent=True)
