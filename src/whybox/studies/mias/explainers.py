"""LIME, SHAP and LPI, given the function and the background that a protocol says."""

from collections.abc import Callable
from functools import partial

import numpy as np

from whybox.core.arrays import Floats
from whybox.core.masking import masked_rows
from whybox.explaining.explainer import explain
from whybox.methods.kernel.method import KernelShap
from whybox.methods.lime.method import Lime
from whybox.studies.mias.models import Fit
from whybox.studies.mias.protocol import Quirk
from whybox.studies.peers import Function, lime_package, shap_package

OURS = ("lime", "shap", "lpi")
BACKGROUND_ROWS = 1000


def _lime(fit: Fit, quirks: Quirk) -> Floats:
    function, background = _for_lime(fit, quirks)
    method, categorical = Lime(n_samples=fit.case.samples), fit.data.categorical
    e = explain(function, fit.rows, background, method=method, categorical=categorical, n_jobs=1)
    return e.values


def _shap(fit: Fit, quirks: Quirk) -> Floats:
    function, background = _for_shap(fit, quirks)
    method = KernelShap(budget=fit.case.samples)
    return explain(function, fit.rows, background, method=method, n_jobs=1).values


def _lpi(fit: Fit, quirks: Quirk) -> Floats:
    function = _log_odds(fit, quirks)
    if Quirk.LPI_DRAWS not in quirks:
        return explain(function, fit.rows, fit.train, method="lpi", n_jobs=1).values
    means = np.empty(fit.rows.shape)
    for place, column in enumerate(fit.train.T):
        draws, keep = np.unique(column)[:, None], np.arange(fit.rows.shape[1]) != place
        means[:, place] = [function(masked_rows(row, draws, keep)).mean() for row in fit.rows]
    return function(fit.rows)[:, None] - means


def _lime_package(fit: Fit, quirks: Quirk, seed: int = 0) -> Floats:
    function, background = _for_lime(fit, quirks)
    explainer = lime_package(function, background, fit.data.categorical, fit.case.samples, seed)
    return explainer(fit.rows)


def _shap_package(fit: Fit, quirks: Quirk) -> Floats:
    function, background = _for_shap(fit, quirks)
    return shap_package(function, fit.rows, background, fit.case.samples)


def _for_lime(fit: Fit, quirks: Quirk) -> tuple[Function, Floats]:
    cut = Quirk.BACKGROUND in quirks and fit.case.model == "linear"
    function = fit.response if Quirk.FUNCTION in quirks else fit.margin
    return function, fit.train[: BACKGROUND_ROWS if cut else None]


def _for_shap(fit: Fit, quirks: Quirk) -> tuple[Function, Floats]:
    if Quirk.BACKGROUND in quirks and fit.case.model != "linear":
        return _log_odds(fit, quirks), np.median(fit.train, axis=0, keepdims=True)
    return _log_odds(fit, quirks), _for_lime(fit, quirks)[1]


def _log_odds(fit: Fit, quirks: Quirk) -> Function:
    def squashed(rows: Floats) -> Floats:
        probability = fit.response(rows)
        return np.log(0.001 + (probability + 0.5) / (1.5 - probability))

    return squashed if Quirk.FUNCTION in quirks else fit.margin


EXPLAINERS: dict[str, Callable[[Fit, Quirk], Floats]] = {
    "lime": _lime,
    "shap": _shap,
    "lpi": _lpi,
    "lime_package": _lime_package,
    "lime_package_again": partial(_lime_package, seed=1),
    "shap_package": _shap_package,
}


def felt_by(explainer: str) -> Quirk:
    """The quirks that change an explainer's attributions on a given model."""
    return Quirk.FUNCTION | (Quirk.LPI_DRAWS if explainer == "lpi" else Quirk.BACKGROUND)
