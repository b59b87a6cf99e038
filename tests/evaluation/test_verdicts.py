"""A slice of the benchmarks: falsified values fail, and honest ones do not."""

import numpy as np
import pandas as pd
import pytest
from sklearn.datasets import load_wine, make_classification
from sklearn.ensemble import RandomForestRegressor
from sklearn.linear_model import Ridge

import whybox as wb
from benchmarks.audit_cases import falsified, fitted, honest_sources

X, Y = make_classification(10_000, 12, n_informative=8, random_state=0)
BACKGROUND = X[:20]
NAMES = [f"x{j}" for j in range(12)]


@pytest.fixture(scope="module")
def booster():
    pytest.importorskip("lightgbm")
    model = fitted("LightGBM", X[:2000], Y[:2000], seed=1)
    return model, wb.explain(model, X, BACKGROUND).values


def audit(model, files, rows=X, **options):
    return wb.audit(rows, explainers=files, models=model, background=BACKGROUND, **options)


@pytest.mark.parametrize(
    ("kind", "count", "strengths"),
    [("linear", 10_000, (1e-4, 0.03)), ("LightGBM", 10_000, (1e-4, 0.1)), ("network", 100, (1,))],
)
def test_every_kind_of_falsification_fails(kind, count, strengths):
    pytest.importorskip("lightgbm")
    models = fitted(kind, X[:2000], Y[:2000], 1), fitted(kind, X[2000:2500], Y[2000:2500])
    rows = X[:count]
    values, other = (wb.explain(model, rows, BACKGROUND, seed=7).values for model in models)
    every = falsified(values, rows, other)
    files = {str(key): each for key, each in every.items() if key[1] in strengths}
    verdicts = audit(models[0], {"right": values} | files, rows).verdicts["verdict"]
    assert verdicts[verdicts != "fail"].to_dict() == {"right": "pass"}
    assert len(files) >= 10


@pytest.mark.parametrize(("kind", "seed"), [("network", 0), ("XGBoost", 1), ("LightGBM", 2)])
def test_honest_sources_pass(kind, seed):
    for library in ("shap", "lightgbm", "xgboost"):
        pytest.importorskip(library)
    model = fitted(kind, X[:2000], Y[:2000], seed)
    sources = honest_sources(kind, model, X[-40:], BACKGROUND, seed)
    found = audit(model, sources, X[-40:], seed=seed)
    assert set(found.failing()) <= {"whybox, lime"}  # which may rank too loosely to pass
    assert set(found.verdicts["verdict"]) <= {"pass", "warn"}
    if kind != "network":
        lines = found.verdicts
        assert "path-dependent" in lines["claim"]["the booster's own contributions"]
        assert "approximation" in lines["evidence"]["shap, tree, probability"]
        assert 0.8 < lines["score"]["shap, Kernel without selection"] < 1


def test_the_rows_and_features_at_fault_are_named(booster):
    model, values = booster
    row, sign = values.copy(), values * np.where(np.arange(12) == 3, -1, 1)
    row[4321] *= -1
    found = audit(model, {"row": row, "sign": sign})
    assert found.faults.query("explainer == 'row'")["row"].tolist() == [4321]
    assert found.features.query("explainer == 'sign' and fault != ''")["feature"].tolist() == ["x3"]
    assert "'x3' is reversed in sign" in found.finding
    tops = [np.argsort(-each, kind="stable")[:, :4] for each in (values, sign)]
    tops = [
        np.where(np.take_along_axis(each, top, 1) > 0, top, -1)
        for each, top in zip((values, sign), tops, strict=True)
    ]
    changed = (tops[0] != tops[1]).any(axis=1).sum()
    assert found.verdicts["other_reasons"].tolist() == [1, pytest.approx(changed, rel=0.02)]


@pytest.mark.parametrize("count", [30, 300, 10_000])
def test_verdicts_turn_on_neither_the_count_of_rows_nor_exact_zeros(booster, count):
    model, values = booster[0], booster[1][:count]
    noise = np.random.default_rng(0).normal(0, 0.05 * values.std(), values.shape)
    sparse = np.where(np.abs(values) >= np.sort(np.abs(values))[:, [-4]], values, 0)
    files = {
        "noisy": values + noise - noise.mean(axis=1, keepdims=True),
        "nudged": values + 1e-6,
        "sparse": sparse,
        "nearly sparse": sparse + 1e-6,
    }
    verdicts = audit(model, files, X[:count]).verdicts
    assert verdicts["verdict"].tolist() == ["pass", "pass", "fail", "fail"]
    assert 0.9 < verdicts["low"]["noisy"] < verdicts["score"]["noisy"] < verdicts["high"]["noisy"]
    assert audit(model, files, X[:count], claims={"noisy": wb.Claim(exact=True)}).failing() == [
        "noisy",
        "sparse",
        "nearly sparse",
    ]


def test_a_sampled_truth_says_what_it_could_miss_and_checks_every_sum():
    def model(rows):
        return np.tanh(rows[:, :6].sum(axis=1) / 4) * (1 + rows[:, 6:].mean(axis=1))

    rows, background = X[:400], X[:40]
    values = wb.explain(model, rows, background, seed=7).values
    flipped, row = values.copy(), np.argsort(np.abs(values.sum(axis=1)))[200]
    flipped[row] *= -1
    files = {"right": values, "flipped": flipped}
    found = wb.audit(rows, explainers=files, models=model, background=background, n_rows=30)
    assert found.failing() == ["flipped"]
    assert found.faults["row"].tolist() == [row]
    assert 30 < found.verdicts["checked"]["right"] < 50
    assert found.verdicts["could_miss"]["right"] == pytest.approx(1 - 0.05 ** (1 / 30))


def test_shaps_shortcuts_are_recognised():
    shap = pytest.importorskip("shap")
    wine, _ = load_wine(return_X_y=True)
    rows, y = np.round(wine[:, 1:], 1), wine[:, 0]  # unseen values then lie on the splits
    model = RandomForestRegressor(10, max_depth=5, random_state=0).fit(rows[::3], y[::3])
    values = shap.TreeExplainer(model, rows).shap_values(rows, check_additivity=False)
    wrong = values.copy()
    wrong[7] *= -1
    found = wb.audit(
        rows, explainers={"shap": values, "wrong": wrong}, models=model, background=rows
    )
    assert found.failing() == ["wrong"]
    assert "100 rows that shap keeps" in found.verdicts["claim"]["shap"]
    assert "single precision" in found.verdicts["evidence"]["shap"]


def test_files_of_reasons(booster):
    model, values = booster[0], booster[1][:500]
    order = np.argsort(-values)[:, :4]
    names = np.where(np.take_along_axis(values, order, 1) > 0, np.array(NAMES)[order], None)
    right = pd.DataFrame(names).add_prefix("reason ").assign(note="text")
    hidden = right.replace("x3", "x4")
    top = np.where(np.abs(values) >= np.sort(np.abs(values))[:, [-4]], values, 0)
    ours = wb.explain(model, X[:500], BACKGROUND).reasons(4, adverse="lower")
    files = {"right": right, "ours": ours, "top": top, "hidden": hidden, "doubled": 2 * top}
    found = audit(model, files, X[:500], claims={"top": "reasons", "doubled": "reasons"})
    assert found.failing() == ["hidden", "doubled"]
    wrong = np.flatnonzero((right == "x3").any(axis=1))
    assert set(found.faults.query("explainer == 'hidden'")["row"]) <= set(wrong)
    assert found.verdicts["at_fault"]["hidden"] > 0.95 * len(wrong)
    assert "about 'x3'" in found.verdicts["reason"]["hidden"]


def test_groups_as_players_or_as_sums(booster):
    model, values = booster[0], pd.DataFrame(booster[1][:200], columns=NAMES)
    groups = {"both": ["x0", "x1"], "rest": NAMES[6:]}
    summed = values[NAMES[2:6]].assign(**{k: values[v].sum(axis=1) for k, v in groups.items()})
    players = wb.explain(model, X[:200], BACKGROUND, groups=groups)
    codes = summed.idxmax(axis=1).where(summed.max(axis=1) > 0).to_frame("code")
    files = {"summed": summed, "codes": codes, "players": players.to_frame()}
    files |= {"wrong": summed.assign(both=values["x0"])}
    found = audit(model, files, X[:200], claims=wb.Claim(groups=groups))
    assert found.failing() == ["wrong"]
    assert found.verdicts["claim"].str.contains("summed").tolist()[:3] == [True, True, False]
    assert audit(model, {"declared": players}, X[:200]).passed


def test_a_claim_narrows_the_search(booster):
    model, values = booster[0], booster[1][:100]
    path = model.predict(X[:100], pred_contrib=True)
    assert "class 0" in audit(model, {"a": -values}, X[:100]).verdicts["claim"]["a"]
    for file, claim in [(-values, {"target": 1}), (path, {"game": "background"})]:
        assert not audit(model, {"a": file}, X[:100], claims=wb.Claim(**claim)).passed
    assert wb.audit(X[:100], explainers={"a": path}, models=model).passed
    with pytest.raises(wb.InputError, match="background=X"):
        wb.audit(X[:100], explainers={"a": values}, models=model)


@pytest.mark.parametrize("count", [1, 5])
def test_a_few_rows_are_enough(booster, count):
    model, values = booster[0], booster[1][:count]
    files = {"right": values, "large": 1.1 * values, "one": values * np.r_[[1] * 3, -1, [1] * 8]}
    assert audit(model, files, X[:count]).failing() == ["large", "one"]


def test_the_layouts_of_multiclass_contributions():
    lightgbm, xgboost = pytest.importorskip("lightgbm"), pytest.importorskip("xgboost")
    rows, y = load_wine(return_X_y=True)
    model = lightgbm.LGBMClassifier(n_estimators=5, verbose=-1, n_jobs=1).fit(rows, y)
    every = wb.explain(model, rows, target="all").values
    files = {"own": model.predict(rows, pred_contrib=True), "list": list(np.moveaxis(every, 2, 0))}
    files["mixed up"] = every[..., [1, 0, 2]]
    assert wb.audit(rows, explainers=files, models=model, background=rows[::9]).failing() == [
        "mixed up"
    ]
    model = xgboost.XGBClassifier(n_estimators=5, n_jobs=1).fit(rows, y)
    own = model.get_booster().predict(xgboost.DMatrix(rows), pred_contribs=True)
    assert wb.audit(rows, explainers={"own": own}, models=model).passed


def test_several_outputs_and_a_list_of_folds():
    rows = X[:60]
    model = Ridge().fit(rows, rows[:, :2] ** 2)
    values = (rows - BACKGROUND.mean(axis=0))[..., None] * model.coef_.T
    files = {"all": values, "second": values[..., 1], "wrong": values * [1, -1]}
    assert audit(model, files, rows).failing() == ["wrong"]
    folds = [Ridge().fit(rows, column**2) for column in rows.T[:2]]
    assert audit(folds, {"mean": values.mean(axis=2), "last": values[..., 1]}, rows).failing() == [
        "last"
    ]
    assert list(audit(folds, ["lpi"], rows).models) == ["Ridge 1", "Ridge 2"]


def test_weights_count_as_repeated_rows(booster):
    model, counts = booster[0], np.arange(20) % 4
    values = wb.explain(model, X[:100], BACKGROUND.repeat(counts, axis=0)).values
    files = {"weighted": values, "method": "tree", "plain": booster[1][:100]}
    assert audit(model, files, X[:100], background_weights=counts).failing(1) == ["plain"]
