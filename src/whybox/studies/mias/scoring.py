"""One model's explanations against its truth, under any number of protocols."""

from collections.abc import Sequence
from functools import cache, partial

import numpy as np
import pandas as pd
from scipy.stats import norm

from whybox.core.arrays import Floats
from whybox.evaluation.audit import audit
from whybox.evaluation.compare import compare
from whybox.evaluation.results import Comparison
from whybox.explaining.ground_truth import ground_truth
from whybox.models.pipeline import through
from whybox.models.sources import identity
from whybox.studies.mias.cleaning import AUTHORS
from whybox.studies.mias.explainers import EXPLAINERS, felt_by
from whybox.studies.mias.models import Case, Fit
from whybox.studies.mias.protocol import BOTH, PROTOCOLS, Quirk

FITTING = Quirk.TABLES | Quirk.DEFAULT_LOGISTIC
NO_EFFECT = {
    "linear": Quirk.DEFAULT_LOGISTIC | Quirk.FUNCTION | Quirk.BAYES_TRUTH,
    "logistic": Quirk.RAW_X | Quirk.LPI_SIGN | Quirk.BAYES_TRUTH,
    "naive_bayes": Quirk.RAW_X | Quirk.LPI_SIGN | Quirk.DEFAULT_LOGISTIC,
}


def score(
    case: Case, protocols: Sequence[str], explainers: Sequence[str], removal: bool = False
) -> pd.DataFrame:
    """A line for each protocol, explainer and row. `spearman` is the paper's accuracy."""
    # Protocols that differ only in what does not touch a model or an explainer share its result.
    fitted = cache(partial(Fit.of, case))
    explained = cache(lambda name, quirks: EXPLAINERS[name](fitted(quirks & FITTING), quirks))

    @cache
    def scored(quirks: Quirk, removal: bool) -> pd.DataFrame:
        fit = fitted(quirks & FITTING)
        values = {name: explained(name, quirks & (FITTING | felt_by(name))) for name in explainers}
        if "lime_package_again" in values:
            noise = (values["lime_package_again"] - values["lime_package"]) / np.sqrt(2)
            values["lime_with_package_noise"] = values["lime"] + noise
        table = _similarities(fit, values, quirks).assign(**fit.facts)
        if not removal:
            return table
        areas = robustness(fit, values).scores[["explainer", "row", "deletion", "preservation"]]
        return table.merge(areas, how="left")

    idle = NO_EFFECT[case.model] | (Quirk(0) if case.dataset.name in AUTHORS else Quirk.TABLES)
    tables = [
        scored(PROTOCOLS[name] & ~idle, removal and name in BOTH).assign(protocol=name)
        for name in protocols
    ]
    keys = {name: getattr(case, name) for name in ("model", "scaler", "samples", "variant")}
    return pd.concat(tables).assign(dataset=case.dataset.name, **keys)


def robustness(fit: Fit, values: dict[str, Floats]) -> Comparison:
    return compare(
        fit.response,
        fit.rows,
        values,
        background=fit.train,
        categorical=fit.data.categorical,
        n_rows=None,
        metrics=["deletion", "preservation"],
    )


def _similarities(fit: Fit, values: dict[str, Floats], quirks: Quirk) -> pd.DataFrame:
    # Scaling does not move these explainers' attributions, so raw x matters only from here on.
    x = fit.raw_rows if Quirk.RAW_X in quirks else fit.rows
    lpi_factor = -1 if Quirk.LPI_SIGN in quirks else 1
    factor = x if Quirk.TIMES_X in quirks else 1
    compared = {n: v * (lpi_factor if n == "lpi" else factor) for n, v in values.items()}
    truths = {"mias": _truth(fit, x, quirks), "centred": fit.centred}
    models = {fit.case.model: fit.margin}
    scores = audit(fit.rows, None, compared, models=models, truths=truths, n_rows=None).scores
    scores = scores.set_index(["truth", "explainer", "row"])
    mias = scores.xs("mias")
    offset = 1 if Quirk.EUCLIDEAN in quirks else np.finfo(float).eps
    columns = {
        "spearman": mias["spearman_abs"],
        "cosine": mias["cosine"],
        "euclidean": 1 / (offset + mias["euclidean"]),
        "centred": scores.xs("centred")["spearman_abs"],
    }
    return pd.DataFrame(columns).reset_index()


def _truth(fit: Fit, x: Floats, quirks: Quirk) -> Floats:
    if not quirks & (Quirk.BAYES_TRUTH | Quirk.BY_POSITION):
        return ground_truth(fit.pipeline, x).values
    encoder, final = fit.pipeline
    inputs, categorical = encoder.transform(x), fit.data.categorical
    if Quirk.BAYES_TRUTH in quirks:
        low, high = (norm.pdf(inputs, final.theta_[c], np.sqrt(final.var_[c])) for c in (0, 1))
        terms = np.log(0.001 + high / (low + 0.001))
    else:
        terms = ground_truth(final, inputs).values
    if Quirk.BY_POSITION in quirks:
        return np.where(np.isin(np.arange(x.shape[1]), categorical), 0, terms[:, : x.shape[1]])
    return terms @ through([encoder], identity(x.shape[1]), x)[1]
