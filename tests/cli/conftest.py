import sys
from dataclasses import dataclass

import numpy as np
import pandas as pd
import pytest

from whybox.cli.launch import run
from whybox.files import rows


@dataclass
class Ended:
    status: int
    out: str
    err: str


class Command:
    """Runs `whybox` in this process."""

    def __init__(self, capture):
        self.capture = capture

    def run(self, line, *more):
        self.capture.readouterr()
        status = run([*line.split(), *more])
        return Ended(status, *self.capture.readouterr())

    def __call__(self, line, *more):
        ended = self.run(line, *more)
        assert ended.status == 0, ended.err
        return ended.out

    def error(self, line, *more):
        ended = self.run(line, *more)
        assert ended.status == 2, ended.out
        assert ended.err.startswith("error: ") and ended.err.count("\n") == 1, ended.err
        assert "WHYBOX_DEBUG" not in ended.err, ended.err
        return ended.err


@pytest.fixture(autouse=True)
def scratch(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("COLUMNS", "200")
    monkeypatch.setattr(sys, "path", sys.path.copy())
    yield
    sys.modules.pop("scoring", None)


@pytest.fixture
def whybox(capfd):
    return Command(capfd)


@pytest.fixture
def small_chunks(monkeypatch):
    monkeypatch.setattr(rows, "CHUNK_CELLS", 400)


@pytest.fixture(scope="session")
def loans():
    """Features with every kind of column that a CSV would blur, and an outcome."""
    random, rows = np.random.default_rng(0), 240
    X = pd.DataFrame(
        {
            "zip code": pd.Categorical(random.choice(["00501", "02134", "10001"], rows)),
            "city": pd.Categorical(
                random.choice(["Zürich", "NA", "Oslo"], rows), ["Oslo", "Zürich", "NA"]
            ),
            "plan": pd.Categorical(random.choice([3, 7, 12], rows)),
            "member": random.random(rows) > 0.5,
            "age": random.integers(18, 80, rows),
            "income": random.normal(50, 10, rows),
        }
    )
    X.loc[200:205, ["city", "income"]] = np.nan
    risk = (
        2.0 * (X["zip code"] == "02134")
        + (X["city"] == "NA")
        - (X["plan"] == 7) * X["member"]
        + (X["age"] - 50) / 20
        + X["income"].fillna(40) / 10
    )
    return X, (risk > risk.median()).astype(int)


@pytest.fixture(scope="session")
def booster(loans):
    from lightgbm import LGBMClassifier

    model = LGBMClassifier(n_estimators=8, min_child_samples=5, min_data_per_group=5, verbose=-1)
    return model.fit(*loans).booster_


@pytest.fixture
def files(loans, booster):
    """rows.csv and model.txt."""
    X, y = loans
    booster.save_model("model.txt")
    X.assign(late=y, key=[f"k{row}" for row in range(len(X))]).to_csv("rows.csv", index=False)
