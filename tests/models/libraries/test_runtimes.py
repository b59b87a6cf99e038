"""PyTorch, ONNX and MLflow."""

import pickle

import numpy as np
import pytest
from sklearn.cluster import KMeans
from sklearn.ensemble import RandomForestClassifier
from sklearn.linear_model import LogisticRegression, Ridge

import whybox as wb
from tests.models.credit import AMOUNT, BAD, GRADE, X, assert_shapley, chance

pytestmark = pytest.mark.filterwarnings("ignore")


def network(*middle):
    torch = pytest.importorskip("torch")
    torch.manual_seed(0)
    layers = [getattr(torch.nn, name)(argument) for name, argument in middle]
    return torch.nn.Sequential(
        torch.nn.Linear(4, 5), *layers, torch.nn.Tanh(), torch.nn.Linear(5, 1)
    )


@pytest.mark.parametrize("precision", ["float", "double"])
def test_a_torch_module(precision):
    module = getattr(network(("Dropout", 0.5), ("BatchNorm1d", 5)).eval(), precision)()

    def predict(rows):
        return module(module[0].weight.new_tensor(rows.to_numpy().copy())).detach()[:, 0]

    assert_shapley(module, lambda rows: predict(rows).numpy(), "kernel", tolerance=1e-5)
    assert all(parameter.grad is None for parameter in module.parameters())


def test_a_module_that_is_still_training_is_refused_and_left_unchanged():
    with pytest.raises(wb.ModelError, match=r"eval\(\)"):
        wb.explain(network(("Dropout", 0.5)), X[:5], X)
    module = network(("BatchNorm1d", 5))
    with pytest.raises(wb.ModelError, match=r"eval\(\)"):
        wb.explain(module, X[:5], X)
    assert module[1].num_batches_tracked == 0


def exported(model, example, **options):
    graph = pytest.importorskip("skl2onnx").to_onnx(model, example, options=options or None)
    return graph.SerializeToString()


def session(*args, **options):
    return pytest.importorskip("onnxruntime").InferenceSession(exported(*args, **options))


SINGLE = X.to_numpy(np.float32)


@pytest.mark.parametrize("zipmap", [True, False])
@pytest.mark.parametrize("y", [BAD, BAD + 1, GRADE], ids=["01", "12", "abc"])
def test_an_onnx_classifier(y, zipmap):
    model = LogisticRegression().fit(X, y)
    e = assert_shapley(
        session(model, SINGLE, zipmap=zipmap), chance(model), "kernel", tolerance=1e-5
    )
    if zipmap or y is BAD:
        assert e.record.classes == [str(label) for label in model.classes_]
    else:
        assert e.record.classes[0] == "column 0"


def test_an_onnx_file_with_an_input_for_each_column(tmp_path):
    from sklearn.compose import make_column_transformer
    from sklearn.pipeline import make_pipeline

    pytest.importorskip("onnxruntime")
    model = make_pipeline(make_column_transformer(("passthrough", list(X))), Ridge()).fit(X, AMOUNT)
    (path := tmp_path / "model.onnx").write_bytes(exported(model, X.astype(np.float32)))
    assert_shapley(path, model.predict, "kernel", X[X.columns[::-1]], tolerance=1e-5)
    explainer = pickle.dumps(wb.Explainer(str(path), X[:9]))
    e = pickle.loads(explainer)(X[:5])
    np.testing.assert_allclose(e.predictions, model.predict(X[:5]), rtol=1e-5)


def test_a_damaged_or_absent_onnx_file(tmp_path):
    pytest.importorskip("onnxruntime")
    (tmp_path / "cut.onnx").write_bytes(b"\x08\x07\x12")
    for name in ("cut.onnx", "absent.onnx"):
        with pytest.raises(wb.InputError, match="cannot be loaded"):
            wb.explain(tmp_path / name, X[:5], X)


def test_onnx_outputs_of_unknown_meaning_are_refused():
    with pytest.raises(wb.InputError, match="not a label and its probabilities"):
        wb.explain(session(KMeans(3).fit(SINGLE), SINGLE), X[:5], X)


def test_an_mlflow_model_is_read_as_its_raw_model(tmp_path):
    mlflow = pytest.importorskip("mlflow")
    model = RandomForestClassifier(3, max_depth=3, random_state=0).fit(X.to_numpy(), GRADE)
    mlflow.sklearn.save_model(
        model,
        tmp_path / "model",
        signature=mlflow.models.infer_signature(X),
        pip_requirements=[],
        serialization_format="pickle",
    )
    loaded = mlflow.pyfunc.load_model(tmp_path / "model")

    def predict(rows):
        return model.predict_proba(rows[X.columns].to_numpy())

    assert_shapley(loaded, predict, "tree", X[X.columns[::-1]])


def test_mlflows_own_code_that_predicts_class_numbers_is_refused(tmp_path):
    mlflow = pytest.importorskip("mlflow")

    class Grader(mlflow.pyfunc.PythonModel):
        def predict(self, context, model_input, params=None):
            return model_input["term"].astype(int)

    mlflow.pyfunc.save_model(tmp_path / "model", python_model=Grader(), pip_requirements=[])
    with pytest.raises(wb.InputError, match="whether they are classes"):
        wb.explain(mlflow.pyfunc.load_model(tmp_path / "model"), X[:5], X)
