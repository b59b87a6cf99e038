"""Which method a name stands for, and which one "auto" takes."""

from importlib import import_module
from typing import Any

from whybox.core.errors import InputError, UnsupportedModelError, listed
from whybox.methods.protocol import Fitted, Method, Problem
from whybox.models.adapter import Model

# Imported on demand: a call should not wait for the libraries of methods that it does not use.
METHODS = {
    "additive": ("closed_form", "ClosedForm"),
    "tree": ("tree_shap", "TreeShap"),
    "kernel": ("kernel_shap", "KernelShap"),
    "lime": ("lime", "Lime"),
    "lpi": ("lpi", "Lpi"),
    "mashap": ("mashap", "Mashap"),
}


def method_of(method: Any) -> Method | None:
    """The settings object for a name, or None for "auto"."""
    if isinstance(method, str):
        if method == "auto":
            return None
        if method in METHODS:
            return _default(method)
    elif hasattr(method, "fit") and hasattr(method, "name") and not isinstance(method, type):
        return method
    raise InputError(
        f"method={method!r} is unknown. Choose {listed(['auto', *METHODS])}, "
        "or give settings such as whybox.Lime(n_samples=5000)."
    )


def fit_best(problem: Problem) -> tuple[Method, Fitted]:
    """The first exact method that can read the model, else one that needs only to call it."""
    has_model = isinstance(problem.source, Model)
    for name in ("tree", "additive") if has_model else ():
        method = _default(name)
        try:
            return method, method.fit(problem)
        except UnsupportedModelError:
            continue
    method = _default("kernel" if has_model else "mashap")
    return method, method.fit(problem)


def _default(name: str) -> Method:
    module, settings = METHODS[name]
    return getattr(import_module(f"whybox.methods.{module}"), settings)()
