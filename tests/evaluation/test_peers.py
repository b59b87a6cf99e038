"""Audits of the shap and lime packages themselves."""

import numpy as np
import pytest
from sklearn.datasets import load_breast_cancer, load_diabetes

import whybox as wb


def test_shap_passes_unless_it_keeps_only_ten_features():
    shap = pytest.importorskip("shap")

    def kernel(l1_reg):
        return lambda model, rows, background: shap.KernelExplainer(model, background).shap_values(
            rows, nsamples=200, l1_reg=l1_reg, silent=True
        )

    explainers = {"all": kernel(False), "ten": kernel("num_features(10)")}
    found = wb.audit(*load_breast_cancer(return_X_y=True), explainers, models="logistic", n_rows=10)
    assert found.failing(0.999) == ["ten"]
    assert "given zero" in found.verdicts["reason"]["ten"]


def test_the_lime_package_scores_like_our_lime():
    tabular = pytest.importorskip("lime.lime_tabular")

    def package(model, rows, background):
        explainer = tabular.LimeTabularExplainer(background, mode="regression", random_state=0)
        found = [explainer.explain_instance(row, model, num_features=len(row)) for row in rows]
        return np.array([[weight for _, weight in sorted(e.as_map()[1])] for e in found])

    X, y = load_diabetes(return_X_y=True)
    explainers = {"package": package, "ours": "lime"}
    checks = wb.audit(X, y, explainers, models="linear", background=X, n_rows=15).checks
    theirs, ours = checks[["ranking", "direction", "scale"]].to_numpy()
    assert theirs == pytest.approx(ours, abs=0.08)
    assert theirs[1] > 0.85
