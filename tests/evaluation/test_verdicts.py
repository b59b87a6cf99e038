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


def test_reasons_are_read_from_the_right_columns(booster):
    model, rows = booster[0], pd.DataFrame(X[:200], columns=NAMES)
    e = wb.explain(model, X[:200], BACKGROUND)
    ours = e.reasons(4, adverse="higher", forbidden=["x3"])
    names = ours.filter(like="feature_")
    files = {
        "under review": ours,
        "backwards": names.iloc[:, ::-1],
        "with the data": rows.join(names),
        "with values": e.to_frame().join(names),
        "invented": names.assign(feature_4="credit history"),
        "false beside true values": e.to_frame().join(names.replace("x3", "x4")),
    }
    assert ours["review"].any()
    found = audit(model, files, X[:200], claims="reasons")
    assert found.failing() == ["invented", "false beside true values"]
    assert found.verdicts["claim"].str.startswith("reasons (4 a row)").all()
    unclaimed = audit(model, {"both": files["false beside true values"]}, X[:200])
    assert "not judged: 'feature_1'" in unclaimed.finding


def test_a_claimed_direction_is_not_met_by_the_other_class(booster):
    model = booster[0]
    e = wb.explain(model, X[:100], BACKGROUND)
    files = {way: e.reasons(3, adverse=way) for way in ("higher", "lower")}
    assert audit(model, files, X[:100], claims=wb.Claim(adverse="higher")).failing() == ["lower"]
    claim = wb.Claim(adverse="higher", target=0)
    assert audit(model, files, X[:100], claims=claim).failing() == ["higher"]


def test_rows_are_matched_by_their_ids():
    def judged(file, index):
        rows = pd.DataFrame(X[:40], index, NAMES)
        return audit(lambda table: table.sum(axis=1), {"file": file}, rows)

    ids = pd.Index(np.random.default_rng(0).permutation(40), name="id")
    right = pd.DataFrame(X[:40] - BACKGROUND.mean(axis=0), ids, NAMES)
    assert judged(right.sort_index(), ids).passed
    assert judged(right.reset_index(drop=True), ids).passed
    assert judged(right.set_axis(ids // 2), ids // 2).passed
    with pytest.raises(wb.InputError, match="more than one row labelled 5"):
        judged(right.rename(index={6: 5}), ids)
    with pytest.raises(wb.InputError, match="no row labelled 0"):
        judged(right.set_axis(pd.RangeIndex(1, 41, name="id")), pd.RangeIndex(40, name="id"))


@pytest.mark.parametrize("gap", [np.nan, np.inf])
def test_a_gap_outside_the_sample_fails_a_ranking(booster, gap):
    model, values = booster[0], booster[1][:500].copy()
    values[123, 4] = gap
    found = audit(model, {"gap": values}, X[:500], claims="ranking", n_rows=20)
    assert "gap fails: values are missing or infinite in 1 of 500 rows" in found.finding


def test_coarse_rounding_is_told(booster):
    files = {"fine": booster[1][:100].round(4), "coarse": booster[1][:100].round(1)}
    evidence = audit(booster[0], files, X[:100]).verdicts["evidence"]
    assert evidence.str.contains("up to rounding, which puts them").tolist() == [False, True]


def test_noise_on_a_few_rows_is_not_vouched_for(booster):
    noise = np.random.default_rng(0).normal(0, 0.02, (40, 12))
    noisy = booster[1][:40] + noise - noise.mean(axis=1, keepdims=True)
    few, many = (audit(booster[0], {"a": noisy[:n]}, X[:n]).finding for n in (5, 40))
    assert "can pass for noise" in few and "can pass for noise" not in many


def test_frames_with_gaps_number_codes_or_no_names(booster):
    model, values = booster[0], pd.DataFrame(booster[1][:100], columns=NAMES)
    top = values.where(values.abs().rank(axis=1) > 8).astype("Float64")
    assert audit(model, {"top": top}, X[:100], claims="reasons").passed
    assert audit(
        model, {"own": pd.DataFrame(model.predict(X[:100], pred_contrib=True))}, X[:100]
    ).passed
    groups = {1: NAMES[:6], 2: NAMES[6:]}
    sums = np.column_stack([values[columns].sum(axis=1) for columns in groups.values()])
    codes = pd.DataFrame(np.argsort(-sums) + 1).where(-np.sort(-sums) > 0).add_prefix("code")
    files = {"codes": codes, "swapped": 3 - codes}
    claim = wb.Claim(groups=groups, adverse="higher")
    assert audit(model, files, X[:100], claims=claim).failing() == ["swapped"]


def test_reasons_find_their_game_where_the_sample_cannot_tell(booster):
    model, values = booster[0], pd.DataFrame(booster[1][:2000], columns=NAMES)
    groups = {"a": NAMES[:4], "b": NAMES[4:8], "c": NAMES[8:]}
    summed = pd.DataFrame({name: values[columns].sum(axis=1) for name, columns in groups.items()})
    codes = summed.idxmax(axis=1).where(summed.max(axis=1) > 0).to_frame("code")
    found = audit(model, {"codes": codes}, X[:2000], claims=wb.Claim(groups=groups), n_rows=5)
    assert found.passed and "summed by group" in found.finding


def test_the_scale_is_found_from_one_row(booster):
    values = wb.explain(booster[0], X[:1], BACKGROUND, output="probability").values
    found = audit(booster[0], {"chance": values}, X[:1])
    assert found.passed and "of the probability" in found.finding
