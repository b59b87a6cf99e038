"""One dataset and one model: each method's runtime, consistency and error."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import cache
from time import process_time

import numpy as np
import pandas as pd

from whybox.core.arrays import Floats
from whybox.core.errors import UnsupportedModelError
from whybox.evaluation.audit import audit
from whybox.evaluation.checks import GLOBAL_WEIGHTS
from whybox.evaluation.compare import compare
from whybox.evaluation.removal import METRICS
from whybox.explaining.explainer import Explainer, explain
from whybox.methods.kernel.method import KernelShap
from whybox.methods.lime.method import Lime
from whybox.methods.mashap.method import Mashap
from whybox.studies.datasets import Dataset
from whybox.studies.mashap.setting import SEED, Setting
from whybox.studies.peers import Function, installed, lime_package

CONSISTENCY = [metric for metric in METRICS if metric.startswith(("keep", "remove"))]

Line = tuple[str, str, str, float]  # kind, explainer, measure, value


@dataclass(frozen=True)
class Sizes:
    rows: int = 100
    curve: tuple[int, ...] = (1, 10, 100, 1000)  # the numbers of rows that are timed
    lime_samples: int = 5000
    mashap_samples: int = Mashap.n_samples
    package_rows: int = 2  # on which the lime package is timed
    draws: int = 5  # training rows that "resample" averages over
    checked_rows: int = 10  # on which the error is measured
    budget: int = 20_000  # model rows for each, where the model's own values must be estimated


def _paper(setting: Setting, sizes: Sizes) -> Function:
    known = np.vstack([setting.train, setting.rows])
    explainer = Explainer(None, method=Mashap("paper", folds=1), n_jobs=1)
    explainer.fit(known, setting.model.predict(known).astype(float))
    return lambda rows: explainer(rows).values


def _default(setting: Setting, sizes: Sizes) -> Function:
    method = Mashap(n_samples=sizes.mashap_samples, spot_checks=0)
    explainer = Explainer(setting.probability, setting.train, method=method, n_jobs=1)
    return lambda rows: explainer(rows).values


def _lime(setting: Setting, sizes: Sizes) -> Function:
    method, few = Lime(n_samples=sizes.lime_samples), setting.few_valued
    explainer = Explainer(
        setting.probability, setting.train, method=method, categorical=few, n_jobs=1
    )
    return lambda rows: explainer(rows).values


def _package(setting: Setting, sizes: Sizes) -> Function:
    few = setting.few_valued
    return lime_package(setting.probability, setting.train, few, sizes.lime_samples, SEED)


def methods() -> dict[str, Callable[[Setting, Sizes], Function]]:
    """Each does its set-up, and gives a function from rows to their attributions."""
    paper = {"mashap_paper": _paper} if installed("xgboost") else {}
    package = {"lime_package": _package} if installed("lime") else {}
    return {**paper, "mashap_default": _default, "lime": _lime, **package}


def run(dataset: Dataset, model: str, sizes: Sizes) -> pd.DataFrame:
    _warm_up()
    setting = Setting.of(dataset, model, sizes.rows)
    lines: list[Line] = [
        ("fact", "", "features", setting.train.shape[1]),
        ("fact", "", "rows", setting.dataset_rows),
        ("fact", "", "accuracy", setting.accuracy),
    ]
    values = {}
    for name, prepare in methods().items():
        start = process_time()
        function = prepare(setting, sizes)
        set_up = process_time() - start
        seconds = _scaled if name == "lime_package" else _timed
        times = seconds(function, setting.rows, sizes)
        lines += [("seconds", name, str(count), set_up + own) for count, own in times.items()]
        if name != "lime_package":
            values[name] = function(setting.rows)
            lines.append(("identity", name, "identity", _identity(function, setting, values[name])))
    lines += [*_consistency(setting, values, sizes), *_errors(setting, values, sizes)]
    table = pd.DataFrame(lines, columns=["kind", "explainer", "measure", "value"])
    return table.assign(dataset=dataset.name, model=model)


@cache
def _warm_up() -> None:
    """Load libraries and compiled code, which would otherwise be timed in a process's first job."""
    frame = pd.DataFrame(np.random.default_rng(0).normal(size=(60, 3))).add_prefix("x")
    setting = Setting.of(Dataset.made("", frame.assign(y=frame["x0"] > 0), False), "tree", 2)
    for prepare in methods().values():
        prepare(setting, Sizes(lime_samples=100, mashap_samples=100))(setting.rows)


def _timed(function: Function, rows: Floats, sizes: Sizes) -> dict[int, float]:
    return {
        count: _seconds(function, np.resize(rows, (count, rows.shape[1]))) for count in sizes.curve
    }


def _scaled(function: Function, rows: Floats, sizes: Sizes) -> dict[int, float]:
    """The package explains one row at a time, so its time goes with their number."""
    each = _seconds(function, rows[: sizes.package_rows]) / sizes.package_rows
    return {count: count * each for count in sizes.curve}


def _seconds(function: Function, rows: Floats) -> float:
    start = process_time()
    function(rows)
    return process_time() - start


def _identity(function: Function, setting: Setting, values: Floats) -> float:
    again = function(setting.rows[::-2])
    return np.isclose(again, values[::-2], rtol=1e-9, atol=1e-12).all(axis=1).mean()


def _consistency(setting: Setting, values: dict[str, Floats], sizes: Sizes) -> Iterator[Line]:
    summary = compare(
        setting.model,
        setting.rows,
        values,
        background=setting.train,
        y=setting.labels,
        output="probability",
        categorical=setting.categorical,
        n_rows=None,
        metrics=CONSISTENCY,
        draws=sizes.draws,
    ).summary
    for line in summary[~summary["metric"].isin(CONSISTENCY)].itertuples():
        yield "consistency", line.explainer, line.metric, line.mean


def _errors(setting: Setting, values: dict[str, Floats], sizes: Sizes) -> Iterator[Line]:
    """Against the Shapley values of the model's probability, over all training rows."""
    rows = setting.rows[: sizes.checked_rows]
    try:
        truth = explain(
            setting.model, rows, setting.train, method="tree", output="probability", n_jobs=1
        )
    except UnsupportedModelError:
        method = KernelShap(budget=sizes.budget)
        truth = explain(setting.probability, rows, setting.train, method=method, n_jobs=1)
    if not truth.values.any():  # some networks learn a constant
        return
    noise = np.linalg.norm(np.asarray(truth.std_errors)) / np.linalg.norm(truth.values)
    yield "fact", "", "reference_error", float(noise)
    scores = audit(
        rows,
        explainers={name: found[: len(rows)] for name, found in values.items()},
        models={"model": setting.probability},
        truths={"shapley": truth.values},
        n_rows=None,
    ).scores
    means = scores.groupby("explainer", sort=False)[
        ["relative_error", "spearman_abs", "top_k"]
    ].mean()
    for (explainer, measure), value in means.stack().items():
        if explainer != GLOBAL_WEIGHTS:
            yield "error", explainer, measure, value
