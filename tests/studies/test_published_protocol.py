"""The published protocol, against the paper's figures and against plain loops."""

import numpy as np
import pytest
from scipy.stats import spearmanr

from whybox.studies.datasets import load, manifest
from whybox.studies.mias.models import Case, Fit
from whybox.studies.mias.protocol import BOTH
from whybox.studies.mias.scoring import score
from whybox.studies.mias.synthetic import generated


def test_table4_on_breast_cancer():
    case = Case(load(manifest("mias")["breast_cancer"], None, False), "logistic")
    found = score(case, ["published"], ["lime", "shap", "lpi"]).groupby("explainer")["spearman"]
    for explainer, printed in {"lime": 0.882, "shap": 0.871, "lpi": 0.803}.items():
        assert found.mean()[explainer] == pytest.approx(printed, abs=0.04)


@pytest.mark.parametrize("model", ["logistic", "naive_bayes"])
def test_tabulated_model_is_the_pipeline_on_mixed_rows(model):
    fit = Fit.of(Case(generated(6, 3, regression=False), model), BOTH["aligned"])
    mixed = np.random.default_rng(0).permuted(fit.data.X, axis=0)
    np.testing.assert_allclose(
        fit.response(mixed), fit.pipeline.predict_proba(mixed)[:, 1], atol=1e-6
    )


def test_lpi_and_the_truth_by_position_equal_a_loop():
    case = Case(generated(6, 2, regression=False), "logistic", rows=4)
    fit = Fit.of(case, BOTH["published"])

    def squashed(rows):
        low, high = fit.pipeline.predict_proba(rows).T
        return np.log(0.001 + (high + 0.5) / (low + 0.5)).mean()

    def lpi(row, column):
        swapped = np.tile(row, (len(values := np.unique(fit.train[:, column])), 1))
        swapped[:, column] = values
        return squashed(row[None]) - squashed(swapped)

    terms = fit.pipeline[0].transform(fit.rows) * fit.pipeline[1].coef_
    truths = np.column_stack([terms[:, :4], np.zeros((4, 2))])
    expected = [
        spearmanr([abs(lpi(row, j)) for j in range(6)], np.abs(truth)).statistic
        for row, truth in zip(fit.rows, truths, strict=True)
    ]
    found = score(case, ["published"], ["lpi"]).query("explainer == 'lpi'")
    np.testing.assert_allclose(found["spearman"], expected)
