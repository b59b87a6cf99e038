"""What researchers bring to `audit` and `compare`, and what they take away."""

from dataclasses import dataclass, fields
from functools import partial
from typing import ClassVar

import numpy as np
import pandas as pd
import pytest
from matplotlib.figure import Figure
from sklearn.datasets import load_diabetes
from sklearn.linear_model import LinearRegression

import whybox as wb
from whybox.methods import registry

X, Y = load_diabetes(return_X_y=True, as_frame=True)
X = X.set_axis(pd.MultiIndex.from_arrays([X.index, X.index.astype(str)]))
MODEL = LinearRegression().fit(X, Y)
TRUTH = (X - X.mean()) * MODEL.coef_
EXPLAINERS = {"right": TRUTH, "raises": lambda model, rows: 1 / 0, "large": 2 * TRUTH}


def largest(*arguments):
    values = arguments[0] if len(arguments) == 2 else arguments[2]
    return np.abs(values).max(axis=1)


@pytest.fixture(scope="module", params=["audit", "compare"])
def found(request):
    run = {
        "audit": partial(wb.audit, X, models=MODEL),
        "compare": partial(wb.compare, MODEL, X, draws=3),
    }[request.param]
    own = {"measures": {"largest": largest}, "lower_is_better": ["largest"]}
    return run(explainers=EXPLAINERS, background=X, n_rows=20, **own)


def test_an_explainer_that_raises_is_reported_and_the_rest_go_on(found):
    assert found.verdicts["verdict"]["raises"] == "error"
    assert "ZeroDivisionError" in found.finding
    assert "raises" in found.failing(-1) and "right" not in found.failing()


def test_a_measure_reaches_the_printout_ranking_plots_and_report(found, tmp_path):
    scores = found.scores.query("explainer == 'right'")["largest"][:20]
    assert scores.to_numpy() == pytest.approx(TRUTH.loc[found.rows.index].abs().max(axis=1))
    assert "largest (lower is better)" in repr(found) and "largest" in found._repr_html_()
    ranks = found.ranking("largest").ranks
    assert ranks["right"] < ranks["large"]
    ax = found.plot("box", measure="largest", ax=Figure().add_subplot())
    assert "largest (lower is better)" in ax.get_xlabel()
    found.report(tmp_path / "page.html")
    assert 'alt="Each row&#39;s largest"' in (tmp_path / "page.html").read_text("utf-8")


def test_results_are_saved_and_loaded_without_pickle(found, tmp_path):
    found.save(path := tmp_path / "saved.zip")
    again = wb.load(path)
    assert type(again) is type(found) and repr(again) == repr(found)
    for name in {each.name for each in fields(found)} & {"summary", "verdicts", "rows", "tests"}:
        pd.testing.assert_frame_equal(getattr(again, name), getattr(found, name))
    assert again.failing() == found.failing()
    again.report(tmp_path / "page.html")
    path.write_bytes(path.read_bytes()[:-100])
    with pytest.raises(wb.InputError, match="damaged"):
        wb.load(path)


@dataclass(frozen=True)
class Tripled:
    """Three times each feature's effect, which keeps their order."""

    name: ClassVar[str] = "tripled"
    claim: str = "ranking"

    @property
    def declaration(self):
        return wb.Declaration("Tripled effects", "Three times the effect.", self.claim)

    def fit(self, problem):
        return FittedTripled(problem.background.matrix.mean(axis=0))


@dataclass(frozen=True)
class FittedTripled:
    centre: np.ndarray
    exact, batch_rows, diagnostics = False, 100, {}

    def explain(self, batch):
        values = 3 * (batch.rows.matrix - self.centre) * MODEL.coef_
        return wb.Attribution(values[..., None], np.zeros((len(values), 1)))


def test_a_method_from_outside_is_audited_by_its_declaration(monkeypatch):
    monkeypatch.setattr(registry, "METHODS", dict(registry.METHODS))
    wb.register(Tripled)
    explainers = {"ranking": "tripled", "shapley": Tripled("shapley")}
    verdicts = wb.audit(X, explainers=explainers, models=MODEL, background=X).verdicts
    assert verdicts["verdict"].tolist() == ["pass", "fail"]
    assert "3 times the true size" in verdicts["reason"]["shapley"]
