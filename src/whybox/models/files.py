"""Models from files. Nothing here runs code from a file unless the user has said that it may."""

import re
import sys
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from functools import reduce
from importlib import import_module
from pathlib import Path
from types import ModuleType
from typing import Any

from whybox.core.errors import InputError, WhyboxError, cause_of, listed
from whybox.models import libraries

REFERENCE = re.compile(r"(?P<module>.+\.py|[\w.]+):(?P<name>[\w.]+)")
PICKLE_SUFFIXES = (".pkl", ".pickle", ".joblib")
# A pickle, then joblib's compressions: zlib, gzip, bz2, xz, lzma and lz4.
PICKLE_START = re.compile(rb'\x80|x[\x01^\x9c\xda]|\x1f\x8b|BZh|\xfd7zXZ|\]\x00|\x04"M\x18')


def load_model(given: str, allow_pickle: bool = False, trusted: Sequence[str] = ()) -> Any:
    """The model in a file, or the object that `module:name` or `file.py:name` stands for."""
    path = Path(given)
    if not path.exists() and (reference := REFERENCE.fullmatch(given)):
        return _imported(reference["module"], reference["name"])
    if (path / "MLmodel").is_file():
        _require_trust(f"{path} is an MLflow model, and loading one", allow_pickle)
        with _loading(path):
            return optional("mlflow.pyfunc").load_model(str(path))
    if not path.is_file():
        raise InputError(f"The model file {path} does not exist. Give a file, or module:function.")
    with path.open("rb") as file:
        start = file.read(4096)
    with _loading(path):
        if PICKLE_START.match(start) or path.suffix.lower() in PICKLE_SUFFIXES:
            return _unpickled(path, allow_pickle)
        if start.startswith(b"PK"):
            return _skops(path, trusted)
        if path.suffix.lower() == ".onnx":  # the format has no mark of its own
            return path
        for name in sorted(libraries.KNOWN):
            load = getattr(import_module(f"{libraries.__name__}.{name}"), "load", None)
            if load and (model := load(path, start)) is not None:
                return model
    raise InputError(
        f"{path} is damaged or is not a model. Give a file from XGBoost's, LightGBM's or "
        "CatBoost's save_model, or from ONNX, MLflow, skops, pickle or joblib."
    )


def optional(module: str) -> ModuleType:
    library = module.partition(".")[0]
    try:
        return import_module(module)
    except ImportError as error:
        raise InputError(
            f"This model needs {library}. Install it with: pip install {library}"
        ) from error


def _skops(path: Path, trusted: Sequence[str]) -> Any:
    skops = optional("skops.io")
    if unknown := [name for name in skops.get_untrusted_types(file=path) if name not in trusted]:
        raise InputError(
            f"{path} holds types that skops does not trust: {listed(unknown, 30)}. "
            "If you do, name each with --trust."
        )
    return skops.load(path, trusted=list(trusted))


def _require_trust(loading: str, allowed: bool) -> None:
    if not allowed:
        raise InputError(
            f"{loading} can run any code. Pass --allow-pickle if you trust where it came from."
        )


def _unpickled(path: Path, allowed: bool) -> Any:
    _require_trust(f"{path} is a pickle or is compressed like one, and loading a pickle", allowed)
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
            f"{module}:{name} cannot be imported ({cause_of(error)}). "
            "Check the name, and that Python can import the module from this folder."
        ) from error


@contextmanager
def _loading(path: Path) -> Iterator[None]:
    try:
        yield
    except (WhyboxError, MemoryError):
        raise
    except Exception as error:  # damage shows in many ways, and all have one remedy
        raise InputError(
            f"{path} is damaged, or cannot be loaded ({cause_of(error)}). Save the model again, "
            "with the version of its library that is installed here."
        ) from error
