"""Explain the predictions of any tabular model, and measure how far to trust each explanation."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from whybox.core.errors import InputError, ModelError, UnsupportedModelError, WhyboxError
from whybox.core.version import VERSION as __version__

if TYPE_CHECKING:
    from whybox.evaluation.audit import audit
    from whybox.evaluation.claims import Claim
    from whybox.evaluation.compare import compare
    from whybox.evaluation.results import Audit, Comparison
    from whybox.explaining.explainer import Explainer, explain
    from whybox.explaining.ground_truth import ground_truth
    from whybox.methods.inside.method import InsideShap
    from whybox.methods.kernel.method import KernelShap
    from whybox.methods.lime.method import Lime
    from whybox.methods.lpi import Lpi
    from whybox.methods.mashap.method import Mashap
    from whybox.methods.protocol import Attribution
    from whybox.methods.registry import register
    from whybox.methods.tree import TreeShap
    from whybox.monitoring.result import Shift
    from whybox.monitoring.shift import shift
    from whybox.results.explanation import Explanation
    from whybox.results.record import Declaration
    from whybox.results.storage import load
    from whybox.results.stream import ExplanationStream, scan

# Names load on first use, so that `import whybox` does not wait for pandas or numba.
_HOMES = {
    "Attribution": "methods.protocol",
    "Audit": "evaluation.results",
    "Claim": "evaluation.claims",
    "Comparison": "evaluation.results",
    "Declaration": "results.record",
    "Explainer": "explaining.explainer",
    "Explanation": "results.explanation",
    "InsideShap": "methods.inside.method",
    "KernelShap": "methods.kernel.method",
    "Lime": "methods.lime.method",
    "Lpi": "methods.lpi",
    "Mashap": "methods.mashap.method",
    "Shift": "monitoring.result",
    "TreeShap": "methods.tree",
    "audit": "evaluation.audit",
    "compare": "evaluation.compare",
    "explain": "explaining.explainer",
    "ground_truth": "explaining.ground_truth",
    "load": "results.storage",
    "register": "methods.registry",
    "scan": "results.stream",
    "shift": "monitoring.shift",
    "ExplanationStream": "results.stream",
}

__all__ = [
    "Attribution",
    "Audit",
    "Claim",
    "Comparison",
    "Declaration",
    "Explainer",
    "Explanation",
    "ExplanationStream",
    "InputError",
    "InsideShap",
    "KernelShap",
    "Lime",
    "Lpi",
    "Mashap",
    "ModelError",
    "Shift",
    "TreeShap",
    "UnsupportedModelError",
    "WhyboxError",
    "__version__",
    "audit",
    "compare",
    "explain",
    "ground_truth",
    "load",
    "register",
    "scan",
    "shift",
]


if not TYPE_CHECKING:  # a type checker would take any misspelt name for one of these

    def __getattr__(name: str) -> Any:
        if name not in _HOMES:
            raise AttributeError(f"module 'whybox' has no attribute {name!r}")
        return getattr(import_module(f"whybox.{_HOMES[name]}"), name)


def __dir__() -> list[str]:
    return __all__
