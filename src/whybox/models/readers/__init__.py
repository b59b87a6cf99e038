"""Being replaced by `whybox.models.reading`."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from whybox.core.arrays import Floats, Ints
from whybox.models.adapter import Model
from whybox.models.form import refusal
from whybox.models.pipeline import column_sources, first_step
from whybox.models.reading import _reading, positive_class, read_final
from whybox.models.trees import Trees
from whybox.trees.ensemble import Ensemble


@dataclass(frozen=True, eq=False)
class Reading:
    ensemble: Ensemble
    sources: Ints
    tolerance: float
    input_width: int
    trees: Trees

    def encode(self, inputs: Any) -> Floats:
        return self.trees.encode(inputs)


def read(model: Model, *, any_scale: bool = False) -> Reading:
    scale = "probability" if model.outputs.clipped else model.output
    with _reading(model.final):
        form = read_final(model.final, scale, None)
        form = positive_class(form, scale) if model.outputs.binary else form
    trees = form.trees
    if trees is None or form.terms or (not any_scale and (form.link or model.outputs.clipped)):
        raise refusal(f"The trees do not add up to its {model.output}", depth=0)
    width = getattr(first_step(model.steps), "n_features_in_", form.n_inputs)
    sources = column_sources(model.steps, [str(column) for column in range(width)])
    if (form.n_inputs, form.width) != (len(sources), model.outputs.width) or np.any(
        trees.player < 0
    ):
        raise refusal("The trees do not match the model's columns and outputs")
    return Reading(trees.ensemble, sources[trees.player], form.tolerance, len(sources), trees)
