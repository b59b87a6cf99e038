import itertools
from types import SimpleNamespace

import numpy as np
import pytest
from sklearn.decomposition import PCA
from sklearn.neighbors import KNeighborsRegressor
from sklearn.pipeline import make_pipeline

import whybox as wb
from whybox.explaining import progress

X = np.random.default_rng(0).normal(size=(120, 3))
MODEL = make_pipeline(PCA(), KNeighborsRegressor()).fit(X, X[:, 0])


def run(**options):
    return wb.explain(MODEL, X, X[:2], batch_size=16, **options)


def at_pace(monkeypatch, seconds):
    clock = itertools.count(0, seconds)
    monkeypatch.setattr(progress, "time", SimpleNamespace(monotonic=lambda: next(clock)))


def test_a_function_is_told_every_row():
    counts = []
    run(progress=counts.append)
    assert sum(counts) == len(X)


def test_a_bar_is_drawn_when_asked_for(monkeypatch, capsys):
    monkeypatch.setenv("TTY_COMPATIBLE", "1")
    monkeypatch.setenv("FORCE_COLOR", "1")
    monkeypatch.setenv("TERM", "xterm")
    np.testing.assert_array_equal(run(progress=True).values, run().values)
    assert "100%" in capsys.readouterr().err


@pytest.mark.parametrize(
    ("seconds", "watched", "option", "told"),
    [
        (5, True, None, True),
        (1, True, None, False),
        (5, False, None, False),
        (5, True, False, False),
    ],
)
def test_a_long_run_says_how_long_and_what_is_quicker(
    seconds, watched, option, told, monkeypatch, capsys
):
    at_pace(monkeypatch, seconds)
    monkeypatch.setattr(progress, "_is_watched", lambda: watched)
    run(progress=option)
    said = " ".join(capsys.readouterr().err.split())
    assert ("about 32 seconds more" in said and "mashap" in said) if told else not said
