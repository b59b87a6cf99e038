"""The paper's worked figures: for each, a job and the section that draws its result."""

import numpy as np
import pandas as pd
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import train_test_split
from sklearn.preprocessing import minmax_scale

from whybox.explaining.explainer import explain
from whybox.explaining.ground_truth import ground_truth
from whybox.studies.design import Section
from whybox.studies.figures import Panels, lines
from whybox.studies.mias.explainers import EXPLAINERS, OURS
from whybox.studies.mias.models import Case, Fit
from whybox.studies.mias.protocol import BOTH
from whybox.studies.mias.scoring import robustness

GRADIENT = np.array([2.0, -1.0])
ARROWS = 60


def motivating() -> pd.DataFrame:
    """Four candidates for the truth, on labels that are the sign of 2x₀ − x₁ plus noise."""
    rng = np.random.default_rng(0)
    X = rng.normal(size=(1000, 2))
    y = X @ GRADIENT + rng.normal(0, 0.3, len(X)) > 0
    train, test, y_train, y_test = train_test_split(X, y, random_state=0)
    model = LogisticRegression().fit(train, y_train)
    means = train.mean(axis=0, keepdims=True)
    truths = {
        "Seneca-RC": minmax_scale(GRADIENT, (-1, 1)),
        "global weights": model.coef_,
        # The change in probability when one feature takes its mean is LPI against that one row.
        "robustness": np.abs(
            explain(model, test, means, method="lpi", output="probability").values
        ),
        "MIAS": ground_truth(model, test).values,
    }
    rows = pd.DataFrame(test, columns=["x0", "x1"]).assign(label=y_test.astype(int))
    tables = []
    for name, values in truths.items():
        first, second = np.broadcast_to(values, test.shape).T
        tables.append(rows.assign(truth=name, value0=first, value1=second))
    return pd.concat(tables).assign(accuracy=model.score(test, y_test))


def show_motivating(results: pd.DataFrame) -> Section:
    grid = Panels(results, "truth")
    for ax, part in grid:
        some = part[:ARROWS]
        ax.scatter(some["x0"], some["x1"], c=some["label"], cmap="coolwarm", s=14)
        ax.quiver(some["x0"], some["x1"], some["value0"], some["value1"], width=0.004)
        ax.set(xlabel="x0", ylabel="x1")
    accuracy = results["accuracy"][0]
    text = (
        f"Logistic regression on 1,000 rows of 2x₀ − x₁ (test accuracy {accuracy:.2f}; the paper "
        "has 0.98). Seneca-RC and the weights give every row the same arrow."
    )
    table = results.drop(columns=["accuracy", "experiment"])
    return Section(text, None, {"motivating": table}, {"motivating": grid.figure})


def one_row(case: Case) -> pd.DataFrame:
    fit = Fit.of(case, BOTH["aligned"])
    values = {"mias": ground_truth(fit.pipeline, fit.rows).values[0]}
    values |= {name: EXPLAINERS[name](fit, BOTH["aligned"])[0] for name in OURS}
    weights = fit.margin.slopes if case.model == "logistic" else np.nan
    keys = {"dataset": case.dataset.name, "model": case.model, "feature": fit.data.names}
    return pd.DataFrame({**keys, **values, "weights": weights})


def show_one_row(results: pd.DataFrame) -> Section:
    table = results.drop(columns="experiment")
    grid = Panels(table, "model")
    grid.figure.set_size_inches(11, 4.5)
    for ax, part in grid:
        part.dropna(axis=1).plot.barh(x="feature", ax=ax, width=0.8, ylabel="")
    text = f"The first test row of {table['dataset'][0]}, under the aligned protocol."
    return Section(text, None, {"one_row": table}, {"one_row": grid.figure})


def curves(case: Case) -> pd.DataFrame:
    tables = []
    for protocol, quirks in BOTH.items():
        fit = Fit.of(case, quirks)
        values = {name: EXPLAINERS[name](fit, quirks) for name in OURS}
        tables.append(robustness(fit, values).curves.assign(protocol=protocol))
    return pd.concat(tables).assign(dataset=case.dataset.name, model=case.model)


def show_curves(results: pd.DataFrame) -> Section:
    table = results.drop(columns="experiment").rename(columns={"value": "change_in_probability"})
    grid = Panels(table[table["model"] == "logistic"], "metric", "protocol")
    figure = lines(grid, "fraction", "change_in_probability", ["explainer"])
    text = f"Logistic regression on {table['dataset'][0]}. Good is high deletion, low preservation."
    return Section(text, None, {"curves": table}, {"curves": figure})
