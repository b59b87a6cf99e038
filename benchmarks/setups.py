"""The ways in which credit-risk teams deploy models: how each is explained, and how fast."""

import time
import warnings
from functools import partial

import category_encoders
import numpy as np
import pandas as pd
import shap
import statsmodels.formula.api as smf
from catboost import CatBoostClassifier
from feature_engine.discretisation import EqualFrequencyDiscretiser
from feature_engine.outliers import Winsorizer
from imblearn.over_sampling import SMOTE
from imblearn.pipeline import make_pipeline as make_resampling_pipeline
from interpret.glassbox import ExplainableBoostingClassifier
from lightgbm import LGBMClassifier, LGBMRegressor
from optbinning import BinningProcess
from sklearn import ensemble
from sklearn.calibration import CalibratedClassifierCV
from sklearn.compose import TransformedTargetRegressor
from sklearn.linear_model import LogisticRegression, Ridge
from sklearn.model_selection import FixedThresholdClassifier
from sklearn.multioutput import MultiOutputClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer, StandardScaler
from xgboost import XGBClassifier

import whybox as wb
from benchmarks.harness import Result, dataset
from whybox.models.wrappers import members, transformed, unwrap

TRAINING, BACKGROUND = 5_000, 100
EXACT_ROWS, SAMPLED_ROWS = 10_000, 300
SHAP_READ_ROWS, SHAP_CALLED_ROWS = 500, 5
LEVELS = ["SEX", "EDUCATION", "MARRIAGE"]


def signed_log(rows):
    return np.sign(rows) * np.log1p(np.abs(rows))


signed_log.columnwise = True


def with_ratio(rows):
    return rows.assign(used=rows["BILL_AMT1"] / rows["LIMIT_BAL"])


def setups(X, y):
    """Each one's name, a function that fits it, and the scale to explain."""
    booster = partial(LGBMClassifier, verbose=-1, n_jobs=1)
    regressor = partial(LGBMRegressor, verbose=-1, n_jobs=1)
    forest = partial(ensemble.RandomForestClassifier, 50, max_depth=6, random_state=0)
    linear = make_pipeline(StandardScaler(), Ridge())
    xgboost = XGBClassifier(n_estimators=100, max_depth=4, n_jobs=1)
    quiet = {"verbose": 0, "allow_writing_files": False, "thread_count": 1}
    catboost = CatBoostClassifier(200, cat_features=LEVELS, **quiet)
    ebm = ExplainableBoostingClassifier(interactions=10, outer_bags=1, max_rounds=100, n_jobs=1)
    extra = ensemble.ExtraTreesClassifier(50, max_depth=6, random_state=0)
    woe = category_encoders.WOEEncoder(cols=LEVELS)
    amounts = [name for name in X if "AMT" in name]
    capped = Winsorizer(variables=amounts), EqualFrequencyDiscretiser(["AGE"])
    formula = "bad ~ np.log(LIMIT_BAL) + C(SEX) * AGE + PAY_0 * PAY_2 + I(PAY_AMT1 > 0)"
    loss, labels = X["BILL_AMT1"].clip(0) * y + 1, np.column_stack([y, X["PAY_0"] > 0])

    def fit(*steps, target=y):
        return lambda: (make_pipeline(*steps) if steps[1:] else steps[0]).fit(X, target)

    def folds():
        return [booster().fit(X[X.index % 3 != k], y[X.index % 3 != k]) for k in range(3)]

    voting = ensemble.VotingClassifier([("a", forest()), ("b", extra)], voting="soft")
    stack = ensemble.StackingRegressor([("a", regressor()), ("b", linear)], cv=2)
    logged = TransformedTargetRegressor(regressor(), func=np.log, inverse_func=np.exp)
    smote = make_resampling_pipeline(SMOTE(random_state=0), booster())
    exact = {
        "LightGBM": fit(booster()),
        "WOE (category_encoders), XGBoost": fit(woe, xgboost),
        "Caps and bins (Feature-engine), LightGBM": fit(*capped, booster()),
        "Scorecard (OptBinning)": fit(BinningProcess(list(X)), LogisticRegression()),
        "Declared step, LightGBM": fit(FunctionTransformer(signed_log), booster()),
        "SMOTE (imbalanced-learn), LightGBM": fit(smote),
        "Logit with a formula (statsmodels)": lambda: smf.logit(formula, X.assign(bad=y)).fit(
            disp=0
        ),
        "EBM with 10 pairs": fit(ebm),
        "LightGBM with a threshold": fit(FixedThresholdClassifier(booster(), threshold=0.3)),
        "Three folds of LightGBM": folds,
        "Vote of two forests": fit(voting),
        "Stack of LightGBM and ridge, for the loss": fit(stack, target=loss),
        "Bagged trees": fit(ensemble.BaggingClassifier(max_samples=500, random_state=0)),
        "AdaBoost": fit(ensemble.AdaBoostClassifier(random_state=0)),
        "LightGBM for each of two labels": fit(MultiOutputClassifier(booster()), target=labels),
        "Isolation forest": fit(ensemble.IsolationForest(random_state=0)),
    }
    yield from ((name, make, "auto") for name, make in exact.items())
    yield "CatBoost with categories", fit(catboost), "auto"
    yield "LightGBM", fit(booster()), "probability"
    yield "Three folds of LightGBM", folds, "probability"
    yield "Calibrated LightGBM", fit(CalibratedClassifierCV(booster(), cv=3)), "auto"
    yield "Logistic regression", fit(StandardScaler(), LogisticRegression()), "probability"
    yield "LightGBM on the log of the loss", fit(logged, target=loss), "auto"
    yield "Balance / limit, LightGBM", fit(FunctionTransformer(with_ratio), booster()), "auto"


def cpu_time(work, seconds=0.5):
    """The least processor time of `work()`, repeated while `seconds` last."""
    times = []
    while len(times) < 5 and sum(times) < seconds:
        start = time.process_time()
        work()
        times.append(time.process_time() - start)
    return min(times)


def bare_times(model, X, B):
    """The seconds to explain a model's parts one by one, and those of its own transforms."""
    steps, final = unwrap(model)
    transforms = cpu_time(partial(transformed, steps, X)) if steps else 0.0
    X, B = transformed(steps, X), transformed(steps, B)
    parts = members(final) or (getattr(final, "estimators_features_", None) and final.estimators_)
    if parts:
        arrays = not hasattr(parts[0], "steps") and not hasattr(parts[0], "feature_names_in_")
        rows = (X.to_numpy(), B.to_numpy()) if arrays else (X, B)
        return np.sum([bare_times(part, *rows) for part in parts], axis=0) + np.array(
            [0, transforms]
        )
    if own := getattr(final, "eval_terms", hasattr(final, "params") and final.predict):
        transforms, final = cpu_time(partial(own, X)), Ridge().fit(B, np.arange(len(B)))
    return np.array([cpu_time(lambda: wb.explain(final, X, B, n_jobs=1), 0.05), transforms])


def shap_time(model, output, X, B):
    """With its tree explainer if that takes the model, or else with its default for a function."""
    try:
        if getattr(model, "get_cat_feature_indices", list)():
            explainer, name = partial(shap.TreeExplainer, model), "Tree, no background"
        else:
            scale = "raw" if output == "auto" else output
            explainer, name = partial(shap.TreeExplainer, model, B, model_output=scale), "Tree"
        explainer()(X[:2], check_additivity=False)
        rows = X[:SHAP_READ_ROWS]
        return name, len(rows), cpu_time(lambda: explainer()(rows, check_additivity=False))
    except shap.utils._exceptions.InvalidModelError:
        pass

    def score(matrix):
        rows = pd.DataFrame(matrix, columns=X.columns).astype(X.dtypes)
        parts = model if isinstance(model, list) else [model]
        scores = np.mean([getattr(part, "predict_proba", part.predict)(rows) for part in parts], 0)
        return scores[..., 1].T if scores.ndim > 1 else scores

    rows, others = X[:SHAP_CALLED_ROWS].to_numpy(float), B.to_numpy(float)
    shap.Explainer(score, others[:2])(rows[:1], silent=True)  # it compiles on its first call
    return (
        "Permutation",
        len(rows),
        cpu_time(lambda: shap.Explainer(score, others)(rows, silent=True)),
    )


def run():
    warnings.simplefilter("ignore")
    X, y = dataset("default_of_credit_card_clients")
    X = X.astype({name: int for name in X if X[name].dtype == "category"})
    B, rows = X[:BACKGROUND], X[TRAINING:]
    beside_shap, beside_parts = [], []
    for name, make, output in setups(X[:TRAINING], y[:TRAINING].astype(int)):
        model = make()
        explain = partial(wb.explain, model, background=B, output=output, n_jobs=1)
        first = explain(rows[:SAMPLED_ROWS])
        count = EXACT_ROWS if first.record.exact else SAMPLED_ROWS
        seconds = cpu_time(partial(explain, rows[:count]))
        peer, peer_rows, peer_seconds = shap_time(model, output, rows, B)
        beside_shap.append(
            {
                "Set-up": name,
                "Output": first.output,
                "Method": first.method,
                "Reliable": float(first.reliable.mean()),
                "Rows": count,
                "ms a row": 1000 * seconds / count,
                "shap's explainer": peer,
                "shap's rows": peer_rows,
                "shap, ms a row": 1000 * peer_seconds / peer_rows,
            }
        )
        if first.record.exact and name != "LightGBM":
            parts, transforms = bare_times(model, rows[:count], B)
            times = {"Whole (s)": seconds, "Parts (s)": parts, "Transforms (s)": transforms}
            beside_parts.append({"Set-up": name, **times, "Ratio": seconds / (parts + transforms)})
    yield Result(
        "Set-ups beside shap",
        f"Models of credit card default with 23 columns, fitted on {TRAINING:,} rows and explained "
        f"against {BACKGROUND}. Times are processor time on one thread, set-up included, divided "
        "by the rows of each run. shap uses its tree explainer where that takes the model, and "
        "otherwise its default for a function, which samples and gives no error. The methods "
        "`tree` and `additive` are exact; `inside` samples to its default tolerance.",
        beside_shap,
    )
    yield Result(
        "Exact set-ups beside their parts",
        f"On {EXACT_ROWS:,} rows. The parts are the final estimators, each explained alone on rows "
        "that are already transformed. For the EBM and the formula they are a linear model of the "
        "same columns, and the transform is one call of `eval_terms` or `predict`. The ratio is "
        "the whole over the sum of the other two.",
        beside_parts,
    )
