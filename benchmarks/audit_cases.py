"""Models to audit, ways to falsify their attributions, and honest sources of them."""

import warnings

import numpy as np
import pandas as pd
from sklearn.ensemble import RandomForestClassifier, RandomForestRegressor
from sklearn.linear_model import LogisticRegression, Ridge
from sklearn.neural_network import MLPClassifier, MLPRegressor

import whybox as wb
from benchmarks.harness import dataset

DATASETS = (
    "adult",
    "bank_marketing",
    "default_of_credit_card_clients",
    "elevators",
    "spambase",
    "wine_white",
)
TREES = ("LightGBM", "XGBoost", "CatBoost", "forest")
SHARES = (0.1, 0.01, 0.001, 0.0001)  # of the rows
SIZES = (1.0, 0.3, 0.1, 0.03, 0.01)  # of the values


def table(name, seed=0):
    """Shuffled and standardised, with categories as codes, so that every library takes it."""
    X, y = dataset(name)
    X = X.apply(lambda c: c.cat.codes if c.dtype == "category" else c).astype(float)
    y = pd.factorize(y, sort=True)[0] if y.nunique() == 2 else y.to_numpy(float)
    order = np.random.default_rng(seed).permutation(len(X))
    return ((X - X.mean()) / X.std()).fillna(0).to_numpy()[order], y[order]


def fitted(kind, X, y, seed=0):
    classifies = len(np.unique(y)) == 2
    if kind == "linear":
        model = LogisticRegression() if classifies else Ridge()
    elif kind == "network":
        model = (MLPClassifier if classifies else MLPRegressor)(random_state=seed)
        model.set_params(hidden_layer_sizes=16, max_iter=40, learning_rate_init=0.01)
    elif kind == "forest":
        forest = RandomForestClassifier if classifies else RandomForestRegressor
        model = forest(10, max_depth=5, random_state=seed)
    else:
        library, prefix, quiet = {
            "LightGBM": ("lightgbm", "LGBM", {"verbose": -1, "n_jobs": 1}),
            "XGBoost": ("xgboost", "XGB", {"n_jobs": 1}),
            "CatBoost": ("catboost", "CatBoost", {"silent": True, "allow_writing_files": False}),
        }[kind]
        booster = getattr(__import__(library), prefix + ("Regressor", "Classifier")[classifies])
        model = booster(n_estimators=30, max_depth=3 + seed % 3, random_state=seed, **quiet)
    with warnings.catch_warnings(action="ignore"):
        return model.fit(X, y)


def falsified(values, rows, other):
    """{(kind, strength): values}. `other` holds another model's values for the same `rows`."""
    sizes, scores = np.abs(values).mean(axis=0), values.sum(axis=1)
    used = [j for j in np.argsort(-sizes) if sizes[j] > 1e-3 * sizes.max()]
    top, second, median, least = used[0], used[1], used[len(used) // 2], used[-1]
    order = np.random.default_rng(0).permutation(len(values))
    ranks = np.argsort(-np.abs(values), axis=1)

    def replaced(some, new):
        changed = values.copy()
        changed[some] = new[some]
        return changed

    def plus(change, feature, less=None):
        changed = values.copy()
        changed[:, feature] += change
        if less is not None:
            changed[:, less] -= change
        return changed

    exchanged = values.copy()
    np.put_along_axis(exchanged, ranks[:, :2], np.take_along_axis(values, ranks[:, 1::-1], 1), 1)
    rescaled = other + (scores - other.sum(axis=1))[:, None] * sizes / sizes.sum()
    own, in_group = values[:, median], rows[:, second] > np.quantile(rows[:, second], 0.5) - 1e-9
    by_share = {
        "Rows with their signs flipped": lambda n: replaced(order[:n], -values),
        "The highest scores with their signs flipped": lambda n: replaced(
            np.argsort(-scores)[:n], -values
        ),
        "Rows with another row's values": lambda n: replaced(order[:n], np.roll(values, 1, axis=0)),
        "Rows of zeros": lambda n: replaced(order[:n], 0 * values),
        "Rows with the top two values exchanged*": lambda n: replaced(order[:n], exchanged),
        "Rows with another model's values": lambda n: replaced(order[:n], other),
    }
    by_size = {
        "The median feature enlarged": lambda s: plus(s * own, median),
        "The median feature shifted": lambda s: plus(s * sizes[median], median),
        "The median feature moved into the top one*": lambda s: plus(s * own, top, median),
        "The same, in part of the rows*": lambda s: plus(s * own * in_group, top, median),
        "The least feature turned towards its opposite": lambda s: plus(
            -2 * s * values[:, least], least
        ),
        "The top two features mixed*": lambda s: plus(
            s * (values[:, second] - values[:, top]), top, second
        ),
        "All values enlarged": lambda s: (1 + s) * values,
        "Mixed with global sizes": lambda s: values + s * (sizes * np.sign(values) - values),
        "Mixed with another model's values": lambda s: values + s * (other - values),
        "The same, made to add up*": lambda s: values + s * (rescaled - values),
    }
    shares = [share for share in SHARES if share * len(values) >= 1]
    return {
        (kind, share): falsify(round(share * len(values)))
        for kind, falsify in by_share.items()
        for share in shares
    } | {(kind, size): falsify(size) for kind, falsify in by_size.items() for size in SIZES}


def honest_sources(kind, model, rows, background, seed):
    """By name: methods, and bare arrays that say nothing of what they are."""
    import shap

    classifies = hasattr(model, "predict_proba")
    own = wb.explain(model, rows, background, seed=seed + 7).values
    scores = (lambda x: model.predict_proba(x)[:, 1]) if classifies else model.predict
    np.random.seed(seed)  # noqa: NPY002 (shap's KernelExplainer draws from it)
    sources = {
        "whybox, auto": "auto",
        "whybox, kernel": "kernel",
        "whybox, lpi": "lpi",
        "whybox, lime": "lime",
        "whybox's values as a bare array": own,
        "the same, rounded to four decimals": own.round(4),
        "shap, Permutation": shap.PermutationExplainer(scores, background, seed=seed)(
            rows, silent=True
        ).values,
        "shap, Kernel without selection": shap.KernelExplainer(scores, background).shap_values(
            rows, nsamples=400, l1_reg=False, silent=True
        ),
    }
    if kind in TREES:
        games = {"shap, tree, path-dependent": {}, "shap, tree, background": {"data": background}}
        if kind != "forest" and classifies:
            games["shap, tree, probability"] = {"data": background, "model_output": "probability"}
        for name, options in games.items():
            explainer = shap.TreeExplainer(model, **options)
            sources[name] = explainer.shap_values(rows, check_additivity=False)
    if kind in TREES[:3]:
        sources["the booster's own contributions"] = _contributions(kind, model, rows)
    return sources


def _contributions(kind, model, rows):
    if kind == "LightGBM":
        return model.predict(rows, pred_contrib=True)
    if kind == "XGBoost":
        from xgboost import DMatrix

        return model.get_booster().predict(DMatrix(rows), pred_contribs=True)
    from catboost import Pool

    return model.get_feature_importance(Pool(rows), type="ShapValues")
