"""Models from files. Nothing here runs code from a file unless the user has said that it may."""

import json
import os
import re
import sys
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from functools import reduce
from importlib import import_module
from pathlib import Path
from types import ModuleType
from typing import Any

from whybox.cli.inputs import Inputs
from whybox.core.errors import InputError, WhyboxError, listed

REFERENCE = re.compile(r"(?P<module>.+\.py|[\w.]+):(?P<name>[\w.]+)")
PICKLES = (".pkl", ".pickle", ".joblib")


def load_model(given: str, inputs: Inputs) -> Any:
    """The model in a file, or the object that `module:name` or `file.py:name` stands for."""
    path = Path(given)
    if not path.exists() and (reference := REFERENCE.fullmatch(given)):
        return _imported(reference["module"], reference["name"])
    if not path.is_file():
        raise InputError(f"The model file {path} does not exist. Give a file, or module:function.")
    with path.open("rb") as file:
        start = file.read(4096)
    with _loading(path):
        if start.startswith(b"\x80") or path.suffix.lower() in PICKLES:
            return _unpickled(path, inputs.allow_pickle)
        if start.startswith(b"PK"):
            return _skops(path, inputs.trusted)
        if start.startswith(b"tree"):
            return _lightgbm(path)
        if start.startswith(b"CBM1"):
            return _optional("catboost").CatBoost().load_model(str(path))
        if start.startswith(b"{") and b'"features_info"' in start:
            return _optional("catboost").CatBoost().load_model(str(path), format="json")
        if start.startswith(b"{") and b"learner" in start:
            return _xgboost(path)
    raise InputError(
        f"{path} is damaged or is not a model. Give a file from XGBoost's, LightGBM's or "
        "CatBoost's save_model, or from skops, pickle or joblib."
    )


def _xgboost(path: Path) -> Any:
    xgboost = _optional("xgboost")
    content = bytearray(path.read_bytes())  # XGBoost would take the format from the suffix
    booster = xgboost.Booster(model_file=content)
    # The estimator that was saved predicts with the trees up to its best round; a Booster, all.
    if not (booster.attr("best_iteration") and (saved := booster.attr("scikit_learn"))):
        return booster
    kind = json.loads(saved).get("_estimator_type", "regressor")
    estimator = getattr(xgboost, f"XGB{kind.title()}")(enable_categorical=True)
    estimator.load_model(content)
    return estimator


def _lightgbm(path: Path) -> Any:
    import lightgbm

    text = path.read_text(encoding="utf-8")
    if "\nend of parameters" not in text:
        raise ValueError("the file is cut short")
    # Given the trees' sizes, LightGBM parses in threads, where damage aborts the whole process.
    with _native_errors_hidden():
        return lightgbm.Booster(model_str=re.sub(r"\ntree_sizes=.*", "", text, count=1))


def _skops(path: Path, trusted: Sequence[str]) -> Any:
    skops = _optional("skops.io")
    if unknown := [name for name in skops.get_untrusted_types(file=path) if name not in trusted]:
        raise InputError(
            f"{path} holds types that skops does not trust: {listed(unknown, 30)}. "
            "If you do, name each with --trust."
        )
    return skops.load(path, trusted=list(trusted))


def _unpickled(path: Path, allowed: bool) -> Any:
    if not allowed:
        raise InputError(
            f"{path} is a pickle, and loading one can run any code. "
            "Pass --allow-pickle if you trust where it came from."
        )
    import joblib

    sys.path.append(str(Path.cwd()))  # where the classes of a custom step are likely to be
    return joblib.load(path)


def _imported(module: str, name: str) -> Any:
    folder = Path(module).parent if module.endswith(".py") else Path()
    sys.path.insert(0, str(folder.resolve()))
    try:
        found = import_module(Path(module).stem if module.endswith(".py") else module)
        return reduce(getattr, name.split("."), found)
    except Exception as error:
        raise InputError(
            f"{module}:{name} cannot be imported ({type(error).__name__}: {error}). "
            "Check the name, and that Python can import the module from this folder."
        ) from error


def _optional(module: str) -> ModuleType:
    library = module.partition(".")[0]
    try:
        return import_module(module)
    except ImportError as error:
        raise InputError(
            f"This model needs {library}. Install it with: pip install 'whybox[{library}]'"
        ) from error


@contextmanager
def _loading(path: Path) -> Iterator[None]:
    try:
        yield
    except (WhyboxError, MemoryError):
        raise
    except Exception as error:  # damage shows in many ways, and all have one remedy
        cause = str(error).partition("\n")[0][:160]
        raise InputError(
            f"{path} cannot be loaded ({type(error).__name__}: {cause}). Save the model again, "
            "with the version of its library that is installed here."
        ) from error


@contextmanager
def _native_errors_hidden() -> Iterator[None]:
    """LightGBM prints each error to the process's own stderr before it raises it."""
    kept = os.dup(2)
    with Path(os.devnull).open("wb") as nowhere:
        os.dup2(nowhere.fileno(), 2)
    try:
        yield
    finally:
        os.dup2(kept, 2)
        os.close(kept)
