import numpy as np
import pandas as pd
import pytest
from matplotlib.figure import Figure

import whybox as wb
from whybox.studies import reproduce
from whybox.studies.mias.study import PARTS

QUIET = {"n_jobs": 1, "progress": False, "download": False}


def write_quakes(folder, seed=0):
    rng = np.random.default_rng(seed)
    frame = pd.DataFrame(rng.normal(size=(40, 3)), columns=["a", "b", "c"])
    frame.assign(REGRESSION=frame @ [3, 2, 1]).to_csv(folder / "quakes.csv", index=False)


def test_every_part_of_a_quick_mias_run(tmp_path, monkeypatch):
    # Drawing would take as long as the study.
    monkeypatch.setattr(Figure, "savefig", lambda *args, **options: None)
    result = reproduce("mias", None, tmp_path, quick=True, **QUIET)
    page = result.page.read_text("utf-8")
    assert all(f'<h2 id="{part}">' in page for part in PARTS)
    assert {f"table{n}.csv" for n in range(1, 14)} <= {path.name for path in result.files}
    table3 = pd.read_csv(tmp_path / "table3.csv")
    assert list(table3) == ["dataset", "protocol", "lime", "shap", "lpi"]
    assert list(table3["protocol"]) == ["aligned", "published"] * 2
    truths = pd.read_csv(tmp_path / "truths.csv").query("protocol == 'aligned'")
    assert truths.query("explainer in ['shap', 'lpi']")["centred"].min() > 0.99
    ladder = pd.read_csv(tmp_path / "ladder.csv").set_index(["protocol", "model", "dataset"])
    published = table3.query("protocol == 'published'")[["lime", "shap", "lpi"]]
    np.testing.assert_allclose(ladder.loc["by_position"].loc["linear"], published)


def test_a_quick_mashap_run(tmp_path):
    pytest.importorskip("xgboost")
    reproduce("mashap", None, tmp_path, quick=True, **QUIET)
    scores = pd.read_csv(tmp_path / "consistency.csv", index_col=[0, 1, 2])
    assert scores.shape[1] == 18
    by_explainer = scores.groupby("explainer").mean().mean(axis=1)
    assert by_explainer.idxmin() == "random"
    tests = pd.read_csv(tmp_path / "table2.csv").set_index(["recipe", "metric"])
    assert (tests["pairs"] == 5 * 3).all()
    keep = scores.filter(like="keep_positive").groupby("explainer").mean().mean(axis=1)
    difference = tests.loc[("mashap_paper", "keep_positive"), "difference"]
    assert difference == pytest.approx(keep["mashap_paper"] - keep["lime"], abs=1e-5)
    errors = pd.read_csv(tmp_path / "error.csv").groupby("explainer")["relative_error"].median()
    assert errors["mashap_default"] < errors["mashap_paper"] < errors["random"]
    assert (tmp_path / "runtime.png").read_bytes().startswith(b"\x89PNG")


def test_a_run_resumes_only_on_the_same_data(tmp_path):
    def run():
        return reproduce("mias", tmp_path, tmp_path / "out", "table3", **QUIET)

    write_quakes(tmp_path)
    first = run()
    table = first.files[0].read_text()
    assert first.reused == 0
    assert "Put wine_red.parquet" in first.missing["wine_red"]
    assert "0.825" in first.page.read_text("utf-8")  # the paper's LIME on quakes
    assert (run().reused, first.files[0].read_text()) == (1, table)
    write_quakes(tmp_path, seed=1)
    assert run().reused == 0
    assert first.files[0].read_text() != table


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"study": "other"}, "Choose 'mias', 'mashap'"),
        ({"only": "table99"}, "'table3'"),
        ({"datasets": ["none"]}, "'adult_train'"),
        ({"data": "no such folder"}, "not a folder"),
        ({"only": "table3"}, "manifest.toml"),
    ],
)
def test_bad_arguments_are_refused_before_any_work(tmp_path, arguments, message):
    with pytest.raises(wb.InputError, match=message):
        reproduce(**{"study": "mias", "data": None, "out": tmp_path, **QUIET, **arguments})
    assert not any(tmp_path.iterdir())
