"""What each method needs and gives, in the terms of Messalas et al. Declared, not measured."""

from typing import NamedTuple


class Properties(NamedTuple):
    translucency: str  # how much of the model it looks into
    portability: str  # which models it can explain
    expressive_power: str  # what form its explanations take


_CALLS = "calls the model"
_SHAPLEY = "Shapley values, which add up to the output"

PROPERTIES = {
    "additive": Properties("reads the model's terms", "additive models", _SHAPLEY),
    "tree": Properties("reads the model's trees", "tree ensembles", f"{_SHAPLEY}; interactions"),
    "kernel": Properties(_CALLS, "any model", _SHAPLEY),
    "lime": Properties(_CALLS, "any model", "weights of a local linear model"),
    "lpi": Properties(_CALLS, "any model", "each feature's effect when redrawn alone"),
    "mashap": Properties(
        "needs only predictions", "any model, or its log", "Shapley values of a surrogate"
    ),
}
UNDECLARED = Properties("not declared", "not declared", "one score a feature")
