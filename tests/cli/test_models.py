"""Each kind of model file gets a CSV's columns as it was trained on them."""

import pickle
from decimal import Decimal
from pathlib import Path

import joblib
import numpy as np
import pandas as pd
import pytest
from lightgbm import LGBMRegressor
from numpy.testing import assert_allclose
from sklearn.compose import make_column_transformer
from sklearn.ensemble import HistGradientBoostingClassifier
from sklearn.impute import SimpleImputer
from sklearn.linear_model import LinearRegression, LogisticRegression
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer, OneHotEncoder

import whybox as wb

CATEGORIES = ["zip code", "city", "plan"]
EXPLAIN = "explain rows.csv -o out.parquet --model"

pytestmark = pytest.mark.usefixtures("files", "small_chunks")


def check(model, X, scores, background=None):
    """The command's output has the model's own scores, and the library's values."""
    found = wb.load("out.parquet")
    assert_allclose(found.predictions, scores, atol=1e-5)
    assert_allclose(found.to_frame()[X.columns], wb.explain(model, X, background).values, atol=1e-6)


def test_lightgbm(whybox, loans, booster):
    printed = whybox(f"{EXPLAIN} model.txt")
    check(booster, loans[0], booster.predict(loans[0], raw_score=True))
    assert "Left out 'late', 'key'" in printed and "Reliable: 240 of 240 rows" in printed


def test_lightgbm_with_an_ordered_category(whybox, loans):
    X, y = loans
    X = X.assign(city=X["city"].cat.as_ordered())
    model = LGBMRegressor(n_estimators=5, verbose=-1).fit(X, y)
    model.booster_.save_model("model.txt")
    whybox(f"{EXPLAIN} model.txt")
    check(model, X, model.predict(X))


@pytest.mark.parametrize("name", ["model.json", "model.ubj"])
def test_xgboost_stops_at_its_best_round(whybox, loans, name):
    xgboost = pytest.importorskip("xgboost", minversion="3.1")
    X, y = loans
    if xgboost.__version__.startswith(("3.1.", "3.2.")):  # these garble "Zürich"
        xgboost.XGBClassifier(enable_categorical=True, n_estimators=1).fit(X, y).save_model(name)
        assert "'city' as a category" in whybox.error(f"{EXPLAIN} {name}")
        X = X.assign(city=X["city"].cat.rename_categories({"Zürich": "Zurich"}))
        X.to_csv("rows.csv", index=False)
    model = xgboost.XGBClassifier(enable_categorical=True, early_stopping_rounds=3, n_jobs=1)
    model.fit(X, y, eval_set=[(X, y.where(y.index % 4 > 0, 1 - y))], verbose=False)
    model.save_model(name)
    whybox(f"{EXPLAIN} {name}")
    check(model, X, model.predict(X, output_margin=True))


@pytest.mark.parametrize("name", ["rows.csv", "rows.parquet"])
def test_a_code_that_may_have_meant_missing_must_be_settled(whybox, loans, name):
    xgboost = pytest.importorskip("xgboost")
    X = loans[0][["age", "income"]].fillna(-999)
    y = X["age"] / 50 + (X["income"] > 55) + 5 * (X["income"] == -999)
    model = xgboost.XGBRegressor(n_estimators=5, missing=-999, n_jobs=1).fit(X, y)
    model.save_model("model.json")
    X.to_csv("rows.csv", index=False), X.to_parquet("rows.parquet")
    line = f"explain {name} -o out.parquet --model model.json"
    assert "'income' holds -999" in whybox.error(line)
    whybox(f"{line} --missing -999")
    assert_allclose(wb.load("out.parquet").predictions, model.predict(X), atol=1e-5)
    whybox(f"{line} --missing", "")
    as_number = model.set_params(missing=np.nan).predict(X)
    assert_allclose(wb.load("out.parquet").predictions, as_number, atol=1e-5)


@pytest.mark.parametrize("kind", ["cbm", "json"])
def test_catboost(whybox, loans, kind):
    catboost = pytest.importorskip("catboost")
    X, y = loans[0].drop(columns="city"), loans[1]
    model = catboost.CatBoostClassifier(
        5, cat_features=["zip code", "plan"], one_hot_max_size=5, allow_writing_files=False
    )
    model.fit(X, y, verbose=False).save_model("model.bin", format=kind)
    whybox(f"{EXPLAIN} model.bin")
    check(model, X, model.predict(X, prediction_type="RawFormulaVal"))


def test_flags_with_gaps_are_numbers_to_a_model_of_numbers(whybox, loans, booster):
    X = loans[0].assign(member=loans[0]["member"].where(loans[0].index != 230))
    X.to_csv("rows.csv", index=False)
    whybox(f"{EXPLAIN} model.txt")
    X = X.astype({"member": float})
    check(booster, X, booster.predict(X, raw_score=True))


def test_onnx(whybox, loans):
    pytest.importorskip("onnxruntime")
    X = loans[0][["age", "member"]].astype("float32")
    model = LinearRegression().fit(X.to_numpy(), loans[1])
    converted = pytest.importorskip("skl2onnx").to_onnx(model, X.to_numpy())
    Path("model.onnx").write_bytes(converted.SerializeToString())
    X.to_csv("rows.csv", index=False)
    whybox(f"{EXPLAIN} model.onnx --background rows.csv")
    assert_allclose(wb.load("out.parquet").values, (X - X.mean()) * model.coef_, atol=1e-5)


def test_pickles_need_a_flag(whybox, loans):
    X, y = loans
    model = HistGradientBoostingClassifier(max_iter=4, categorical_features="from_dtype").fit(X, y)
    joblib.dump(model, "model.joblib", compress=3)
    Path("disguised.json").write_bytes(pickle.dumps(model))
    for name in ("model.joblib", "disguised.json"):
        assert "--allow-pickle" in whybox.error(f"{EXPLAIN} {name}")
    whybox(f"{EXPLAIN} model.joblib --allow-pickle")
    check(model, X, model.decision_function(X))


def test_a_skops_pipeline_gets_digits_as_text_if_it_was_trained_so(whybox, loans):
    skops = pytest.importorskip("skops.io")
    X, y = loans
    X = X.astype({"plan": str, "city": object}).assign(unused="1/2/2024")
    X.to_csv("rows.csv", index=False)
    encode = make_pipeline(SimpleImputer(strategy="most_frequent"), OneHotEncoder())
    columns = make_column_transformer((encode, CATEGORIES), (SimpleImputer(), ["age", "income"]))
    model = make_pipeline(columns, LogisticRegression(max_iter=500)).fit(X, y)
    skops.dump(model, "model.skops")
    trust = [f"--trust={name}" for name in skops.get_untrusted_types(file="model.skops")]
    whybox(f"{EXPLAIN} model.skops --background rows.csv", *trust)
    check(model, X, model.decision_function(X), X)


def test_skops_refuses_untrusted_types_by_name(whybox):
    skops = pytest.importorskip("skops.io")
    skops.dump(FunctionTransformer(Path), "model.skops")
    assert "'pathlib." in whybox.error(f"{EXPLAIN} model.skops")


def test_a_function_gets_dates_booleans_and_codes(whybox):
    Path("scoring.py").write_text(
        "def score(X):\n"
        "    return X['day'].dt.month + 10 * ~X['ok'] + 100 * X['zip'].str.startswith('0')"
    )
    Path("rows.csv").write_text("day,ok,zip\n2024-01-31,True,02134\n2024-03-01,False,10001\n")
    for reference in ("scoring:score", "scoring.py:score"):
        whybox(f"{EXPLAIN} {reference} --background rows.csv")
        assert_allclose(wb.load("out.parquet").values, [[-1, -5, 50], [1, 5, -50]], atol=1e-9)
    assert "cannot be imported" in whybox.error(f"{EXPLAIN} scoring:other")


def test_a_model_without_names_takes_the_columns_in_order(whybox, loans):
    X = loans[0][["age", "member"]]
    model = LinearRegression().fit(X.to_numpy(float), loans[1])
    joblib.dump(model, "model.pkl")
    X.assign(late=0).to_csv("rows.csv", index=False)
    line = f"{EXPLAIN} model.pkl --allow-pickle --background rows.csv"
    assert "3 feature columns" in whybox.error(line)
    assert whybox.run(f"{line} --drop late").err == ""
    assert_allclose(wb.load("out.parquet").values, (X - X.mean()) * model.coef_, atol=1e-9)


def test_spellings_that_a_spreadsheet_changed(whybox, loans, booster):
    X = loans[0]
    saved = X.astype({"zip code": int, "plan": float, "member": int})
    saved["city"] = X["city"].cat.rename_categories({"Oslo": " OSLO"})
    saved.rename(columns={"age": "AGE "}).iloc[:, ::-1].to_excel("rows.xlsx", index=False)
    printed = whybox("explain rows.xlsx -o out.parquet --model model.txt")
    check(booster, X, booster.predict(X, raw_score=True))
    assert "read ' OSLO' as 'Oslo'" in printed


def test_a_level_that_is_new_late_in_the_file(whybox, loans, booster):
    X = loans[0].copy()
    X["city"] = X["city"].cat.add_categories("Rome").where(X.index < 239, "Rome")
    X.to_csv("rows.csv", index=False)
    assert "not trained on 'city' = 'Rome'" in whybox(f"{EXPLAIN} model.txt")
    check(booster, X, booster.predict(X, raw_score=True))


def test_text_among_a_models_numbers(whybox, loans):
    loans[0].assign(age=np.where(loans[0].index == 230, "?", "40")).to_csv("rows.csv", index=False)
    assert "Row 231 of rows.csv has '?' in column 'age'" in whybox.error(f"{EXPLAIN} model.txt")
    whybox(f"{EXPLAIN} model.txt --missing ?")
    assert wb.load("out.parquet").data["age"].isna().sum() == 1


def test_wrong_columns(whybox):
    assert "The model takes 'age'" in whybox.error(f"{EXPLAIN} model.txt --drop age")
    pd.read_csv("rows.csv").drop(columns="age").to_csv("rows.csv", index=False)
    assert "needs the column 'age'" in whybox.error(f"{EXPLAIN} model.txt")


def test_damaged_models(whybox):
    whole = Path("model.txt").read_bytes()
    damaged = [whole[:900], whole.replace(b"left_child", b"x", 1), b"", b"PK..", b'{"learner":']
    for content in damaged:
        Path("model.txt").write_bytes(content)
        assert "model.txt" in whybox.error(f"{EXPLAIN} model.txt")


def test_a_warehouses_decimals_are_the_numbers_that_a_booster_takes(whybox, files, loans, booster):
    X = loans[0].assign(income=loans[0]["income"].round(2))
    cells = [None if v != v else Decimal(f"{v:.2f}") for v in X["income"]]
    X.assign(income=cells).to_parquet("rows.parquet")
    whybox("explain rows.parquet --model model.txt --background rows.parquet -o out.parquet")
    np.testing.assert_array_equal(wb.load("out.parquet").values, wb.explain(booster, X, X).values)
