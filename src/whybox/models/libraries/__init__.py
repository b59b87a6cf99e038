"""One module for each library, named after its package, with all that whybox knows of it.

A module is imported when an object of its library first turns up. It defines any of:

- `calls(model, inputs) -> Calls`: the scales on which a model can be called, and its classes.
- `names(model) -> Sequence | None`: the columns that it was fitted on.
- `read(model, scale, inputs) -> Form`: its structure, or an `UnsupportedModelError`.
- `inner(model) -> list | None`: the steps, then the model, to which this one only passes calls on.
- `combined(step) -> Sequence | None`: the only columns that a pipeline step may mix, if known.
- `width(model) -> int | None` and `expected(model, columns, glimpse)`: what its columns hold.
- `stamp(model)`: a quick value that changes when the model is trained further in place.
- `load(path, start) -> Any`: the model in a file with these first bytes, or None if it is not ours.

`inputs` are a few rows as the object takes them. What a module leaves out is done by
scikit-learn's conventions, which most libraries follow.
"""

import pkgutil
from collections.abc import Callable
from importlib import import_module
from pathlib import PurePath
from typing import Any

KNOWN = frozenset(module.name for module in pkgutil.iter_modules(__path__))


def hook(thing: object, name: str) -> Callable[..., Any]:
    """The function `name` of the nearest library among the object's class and its bases."""
    packages = [cls.__module__.partition(".")[0] for cls in type(thing).__mro__]
    if isinstance(thing, str | PurePath) and str(thing).lower().endswith(".onnx"):
        packages = ["onnxruntime"]
    known = [package for package in dict.fromkeys([*packages, "sklearn"]) if package in KNOWN]
    modules = (import_module(f"{__name__}.{package}") for package in known)
    return next(found for module in modules if callable(found := getattr(module, name, None)))
