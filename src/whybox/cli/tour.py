"""The demo: an exact explanation, one with no model, and an audit that catches a fault."""

import time
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from sklearn.datasets import load_diabetes
from sklearn.ensemble import GradientBoostingRegressor

from whybox.cli.terminal import say, say_written, show_bars, show_table, working
from whybox.evaluation.audit import audit
from whybox.explaining.explainer import explain
from whybox.files.write import check_outputs
from whybox.results.explanation import Explanation

SHOWN = 6
NAMES = {
    "bmi": "body mass index",
    "bp": "blood pressure",
    "s1": "cholesterol",
    "s2": "LDL",
    "s3": "HDL",
    "s4": "cholesterol / HDL",
    "s5": "log triglycerides",
    "s6": "blood sugar",
}


def run(report: Path | None) -> None:
    check_outputs(None, report, [])
    X, y = load_diabetes(return_X_y=True, as_frame=True, scaled=False)
    X = X.rename(columns=NAMES)
    say(f"Boosted trees predict how diabetes progresses in {len(X)} patients over a year.")
    with working("Fitting, and on the first run compiling"):
        model = GradientBoostingRegressor(n_estimators=60, random_state=0).fit(X, y)
        explain(model, X[:1], X)
    exact = _with_the_model(model, X)
    _with_a_log(exact, X)
    _with_a_known_truth(X, y)
    if report:
        exact.report(report)
        say_written(report)
    say("On your own data:", "bold")
    say("  whybox explain rows.csv --model model.json -o why.parquet --report why.html")
    say("  whybox explain log.csv --predictions score -o why.csv")
    say("  whybox audit rows.csv --target outcome")


def _with_the_model(model: Any, X: pd.DataFrame) -> Explanation:
    _heading("1. Why did the model say that?")
    start = time.perf_counter()
    exact = explain(model, X, X)
    say(f"Exact Shapley values for all {len(X)} rows took {time.perf_counter() - start:.2f} s.")
    row = int(exact.predictions.argmax())
    say(
        f"Patient {row} has the worst outlook: {exact.predictions[row]:.0f}, against an average "
        f"of {exact.base_values[row]:.0f}. The main reasons:"
    )
    values = pd.Series(exact.values[row], [f"{n} = {v:g}" for n, v in X.iloc[row].items()])
    show_bars(values.sort_values(key=abs, ascending=False)[:SHOWN], "effect")
    return exact


def _with_a_log(exact: Explanation, X: pd.DataFrame) -> None:
    _heading("2. What if only its predictions were logged?")
    with working("Fitting surrogates"):
        logged = explain(None, X, X, predictions=exact.predictions)
    say("Surrogates stand in for the model. Each feature's mean effect, both ways:")
    both = pd.DataFrame({"from the model": exact.importance(), "from the log": logged.importance()})
    both = both.sort_values("from the model", ascending=False)[:SHOWN]
    show_table(both.reset_index(names="feature"))
    error = np.linalg.norm(logged.values - exact.values) / np.linalg.norm(exact.values)
    say(
        f"Row by row, the values from the log are {error:.0%} off the exact ones. "
        f"whybox flags {(~logged.reliable).sum()} of the {len(X)} rows as unsure."
    )


def _with_a_known_truth(X: pd.DataFrame, y: pd.Series) -> None:
    _heading("3. Can an explainer be trusted?")
    say("A linear model's true attributions are known. One explainer has a bug on purpose.")

    def columns_reversed(model: Any, rows: Any, background: Any) -> np.ndarray:
        return explain(model.estimator, rows, background).values[:, ::-1]

    explainers = {"kernel": "kernel", "lpi": "lpi", "columns reversed": columns_reversed}
    with working("Auditing"):
        result = audit(X, y, explainers, models="linear", n_rows=25)
    show_table(result.verdicts[["score", "verdict", "reason"]].reset_index())


def _heading(text: str) -> None:
    say()
    say(text, "bold cyan")
