"""A model's file is loaded as it was saved, or refused by its cause before it can do harm."""

import json
import re

import joblib
import lightgbm
import numpy as np
import pytest
from sklearn.linear_model import Ridge

import whybox as wb
from tests.models.libraries.checks import categorical, numeric
from whybox.models.files import load_model


@pytest.fixture
def path(tmp_path):
    return tmp_path / "model"


def saved(kind, path):
    """A model on categories, and the bytes of its file."""
    X, y = categorical()
    if kind == "txt":
        model = lightgbm.LGBMRegressor(n_estimators=3, min_data_per_group=2, verbose=-1)
        model.fit(X, y).booster_.save_model(path)
    elif kind in ("json", "ubj"):
        model = pytest.importorskip("xgboost").XGBRegressor(n_estimators=3, enable_categorical=True)
        path.write_bytes(model.fit(X, y).get_booster().save_raw(kind))
    else:
        options = {"verbose": 0, "allow_writing_files": False, "cat_features": ["town", "shop"]}
        model = pytest.importorskip("catboost").CatBoostRegressor(8, depth=3, **options)
        model.fit(X, y).save_model(str(path), format=kind.removeprefix("catboost-"))
    return model, path.read_bytes()


def assert_refused(path, content, reason="damaged"):
    path.write_bytes(content)
    with pytest.raises(wb.InputError, match=reason):
        load_model(str(path))


@pytest.mark.parametrize("kind", ["txt", "json", "ubj", "catboost-cbm", "catboost-json"])
def test_a_whole_file_is_read_and_a_cut_one_refused(kind, path):
    model, whole = saved(kind, path)
    X = categorical()[0]
    e = wb.explain(load_model(str(path)), X[:5], X[5:9])
    np.testing.assert_allclose(e.predictions, model.predict(X[:5]), rtol=1e-5)
    for share in np.linspace(0.01, 0.99, 30):
        assert_refused(path, whole[: int(share * len(whole))])


@pytest.mark.parametrize("index", [0, 10**8, -(10**8)])
@pytest.mark.parametrize(
    ("kind", "before"),
    [
        ("txt", rb"\nleft_child="),
        ("txt", rb"\nsplit_feature="),
        ("json", rb'"right_children":\['),
        ("json", rb'"split_indices":\['),
        ("json", rb'"tree_info":\['),
        ("json", rb'"categories_nodes":\['),
        ("catboost-json", rb'"split_index":'),
    ],
)
def test_a_bad_index_or_a_cycle(kind, before, index, path):
    if index == 0 and b"child" not in before:
        index = 5000  # only a child cannot be the first
    whole = saved(kind, path)[1]
    assert_refused(path, re.sub(rb"(%b)-?\d+" % before, rb"\g<1>%d" % index, whole, count=1))


def test_lightgbm_without_its_parameters(path):
    model, whole = saved("txt", path)
    path.write_bytes(re.sub(rb"(?s)\nparameters:.*end of parameters\n", b"", whole))
    X = categorical()[0]
    np.testing.assert_allclose(wb.explain(load_model(str(path)), X).predictions, model.predict(X))


def test_formats_that_cannot_be_loaded_are_named(path):
    assert_refused(path, json.dumps(saved("txt", path)[0].booster_.dump_model()).encode(), "dump_m")
    booster = saved("json", path)[0].get_booster()
    for kind in ("json", "text"):
        booster.dump_model(path, dump_format=kind)
        assert_refused(path, path.read_bytes(), "XGBoost's dump_model")
    # 136 bytes of parameters, then the objective and the kind of booster, each after its length.
    names = b"".join(len(name).to_bytes(8, "little") + name for name in (b"reg:linear", b"gbtree"))
    for mark in (b"", b"binf"):
        assert_refused(path, mark + np.float32(0.5).tobytes() + bytes(132) + names, "old binary")


@pytest.mark.parametrize("compress", ["zlib", "gzip", "bz2", "xz", "lzma"])
def test_compressed_joblib_under_any_name(compress, path):
    model = Ridge().fit(*numeric())
    joblib.dump(model, path, compress=(compress, 3))
    assert_refused(path, path.read_bytes(), "--allow-pickle")
    np.testing.assert_array_equal(load_model(str(path), allow_pickle=True).coef_, model.coef_)


def test_an_mlflow_folder_needs_trust(path):
    path.mkdir()
    (path / "MLmodel").write_text("flavors: {}")
    with pytest.raises(wb.InputError, match=r"MLflow.*--allow-pickle"):
        load_model(str(path))
