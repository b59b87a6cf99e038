"""Explain the predictions of any tabular model, and measure how far to trust each explanation."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from whybox.core.errors import InputError, ModelError, UnsupportedModelError, WhyboxError
from whybox.core.version import VERSION as __version__

if TYPE_CHECKING:
    from whybox.core.explanation import Explanation
    from whybox.core.storage import load
    from whybox.evaluation.audit import audit
    from whybox.evaluation.compare import compare
    from whybox.methods.explainer import Explainer, explain
    from whybox.methods.ground_truth import ground_truth
    from whybox.methods.kernel_shap import KernelShap
    from whybox.methods.lime import Lime
    from whybox.methods.lpi import Lpi
    from whybox.methods.mashap import Mashap
    from whybox.methods.tree_shap import TreeShap

# Names load on first use, so that `import whybox` does not wait for pandas or numba.
_HOMES = {
    "Explainer": "methods.explainer",
    "Explanation": "core.explanation",
    "KernelShap": "methods.kernel_shap",
    "Lime": "methods.lime",
    "Lpi": "methods.lpi",
    "Mashap": "methods.mashap",
    "TreeShap": "methods.tree_shap",
    "audit": "evaluation.audit",
    "compare": "evaluation.compare",
    "explain": "methods.explainer",
    "ground_truth": "methods.ground_truth",
    "load": "core.storage",
}

__all__ = [
    "Explainer",
    "Explanation",
    "InputError",
    "KernelShap",
    "Lime",
    "Lpi",
    "Mashap",
    "ModelError",
    "TreeShap",
    "UnsupportedModelError",
    "WhyboxError",
    "__version__",
    "audit",
    "compare",
    "explain",
    "ground_truth",
    "load",
]


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module 'whybox' has no attribute {name!r}")
    return getattr(import_module(f"whybox.{_HOMES[name]}"), name)


def __dir__() -> list[str]:
    return __all__
