"""Other libraries' Shapley estimators, each as f(score, X, background, coalitions) -> values."""

from functools import partial

import lightshap
import numpy as np
import shap
from shapiq import approximator


def shap_kernel(score, X, background, coalitions):
    np.random.seed(0)  # noqa: NPY002 (its only source of randomness)
    explainer = shap.KernelExplainer(score, background)
    return explainer.shap_values(X, nsamples=coalitions, l1_reg=False, silent=True)


def shap_permutation(score, X, background, coalitions):
    masker = shap.maskers.Independent(background, max_samples=len(background))
    explainer = shap.PermutationExplainer(score, masker, seed=0)
    return explainer(X, max_evals=coalitions, silent=True).values


def shapiq_estimator(make, score, X, background, coalitions):
    """The game is one vectorised model call, so the time is the estimator's and the model's."""
    features = X.shape[1]

    def values(row, seed):
        def game(members):
            masked = np.where(members[:, None, :], row, background).reshape(-1, features)
            return score(masked).reshape(len(members), -1).mean(axis=1)

        found = make(features, random_state=seed).approximate(coalitions, game)
        return [found[(feature,)] for feature in range(features)]

    return np.array([values(row, seed) for seed, row in enumerate(X)])


def lightshap_kernel(score, X, background, coalitions):
    """Its default hybrid, stopped after about this many coalitions."""
    features = X.shape[1]
    how, exact = ("h2", features * (features + 1)) if 8 < features <= 16 else ("h1", 2 * features)
    rounds = max(1, round((coalitions - exact) / (2 * features)))
    found = lightshap.explain_any(
        score,
        X,
        background,
        method="kernel",
        how=how,
        max_iter=rounds,
        tol=1e-12,
        random_state=0,
        verbose=False,
    )
    return np.reshape(found.shap_values, X.shape)


PEERS = {
    "shap Kernel": shap_kernel,
    "shap Permutation": shap_permutation,
    "shapiq LeverageSHAP": partial(shapiq_estimator, approximator.LeverageSHAP),
    "shapiq OddSHAP": partial(shapiq_estimator, approximator.OddSHAP),
    "shapiq RegressionMSR": partial(
        shapiq_estimator, partial(approximator.RegressionMSR, index="SV")
    ),
    "lightshap": lightshap_kernel,
}
