"""A method from outside the package needs no change in it."""

from dataclasses import dataclass, field
from typing import ClassVar

import numpy as np
import pandas as pd
import pytest
from sklearn.linear_model import LinearRegression

import whybox as wb
from whybox.methods import registry

X = pd.DataFrame(np.random.default_rng(0).normal(size=(60, 3)), columns=list("abc"))
MODEL = LinearRegression().fit(X, 3 * X.a - X.b + X.c / 2)
MEANING = "An effect is what the score loses when that feature takes its mean."


@dataclass(frozen=True)
class ToMean:
    name: ClassVar[str] = "to_mean"
    declaration: ClassVar = wb.Declaration(
        "Each feature at its mean", MEANING, "effects", against="the mean of {}"
    )
    factor: float = 1.0

    def fit(self, problem):
        return FittedToMean(problem.background.matrix.mean(axis=0), self.factor)


@dataclass(frozen=True)
class FittedToMean:
    means: np.ndarray
    factor: float
    exact: bool = True
    batch_rows: int = 1000
    diagnostics: dict = field(default_factory=dict)

    def explain(self, batch):
        hidden = np.eye(len(self.means), dtype=bool)
        drops = [
            batch.scores - batch.score(np.where(h, self.means, batch.rows.matrix)) for h in hidden
        ]
        values = np.take_along_axis(np.stack(drops, axis=1), batch.targets[:, None], axis=2)
        return wb.Attribution(self.factor * values, np.zeros(batch.targets.shape))


@pytest.fixture(autouse=True)
def registered():
    wb.register(ToMean)
    yield
    registry.METHODS.pop(ToMean.name, None)


def test_its_report_and_reasons_follow_its_declaration(tmp_path):
    wb.explain(MODEL, X, X, method="to_mean").save(tmp_path / "e.parquet")
    del registry.METHODS["to_mean"]  # the file must speak for itself
    e = wb.load(tmp_path / "e.parquet")
    np.testing.assert_allclose(e.values, (X - X.mean()) * MODEL.coef_)
    e.report(tmp_path / "page.html")
    page = (tmp_path / "page.html").read_text(encoding="utf-8")
    assert MEANING in page
    assert "Each feature at its mean" in page
    assert "add up to the score" not in page
    reasons = e.reasons(1, adverse="higher").reason_1.dropna()
    assert reasons.str.endswith("against the mean of the background").all()


def test_its_audit_holds_it_to_its_claim():
    explainers = {"honest": "to_mean", "doubled": ToMean(factor=2)}
    verdicts = wb.audit(X, explainers=explainers, models=MODEL, background=X).verdicts
    assert verdicts.verdict[["honest", "doubled"]].tolist() == ["pass", "fail"]


def test_what_it_does_not_declare_is_refused():
    with pytest.raises(wb.InputError, match="background=X"):
        wb.explain(MODEL, X, method="to_mean")
    with pytest.raises(wb.InputError, match="takes no background_weights"):
        wb.explain(MODEL, X, X, method="to_mean", background_weights=np.arange(60))
    with pytest.raises(wb.InputError, match="is taken"):
        wb.register(wb.Lime)
