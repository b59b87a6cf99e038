"""LightGBM."""

from collections.abc import Sequence
from functools import partial
from typing import Any

from whybox.core.arrays import Floats
from whybox.models.boosting import LOG_LINKS, booster_calls
from whybox.models.calls import Calls, classes_of
from whybox.models.form import Form
from whybox.models.libraries.lightgbm.trees import parse


def calls(final: Any, inputs: Any) -> Calls:
    booster = getattr(final, "booster_", final)
    header = booster.model_to_string(num_iteration=1).partition("feature_names=")[0]
    objective = header.partition("objective=")[2].partition("\n")[0]
    count = booster.num_model_per_iteration()
    classes = classes_of(final)
    if objective.startswith(("binary", "multiclass")):
        classes = classes or tuple(range(max(count, 2)))
    if objective in ("binary sigmoid:1", "cross_entropy"):
        scale = "log_odds"
    else:
        scale = "margin" if classes else "log" if LOG_LINKS.search(objective) else "prediction"
    # A forest's raw score is the sum of its trees, though it predicts from their mean.
    rounds = booster.best_iteration if booster.best_iteration > 0 else booster.current_iteration()
    margin = partial(_lightgbm_margin, final, rounds if "average_output" in header else 1)
    return booster_calls(scale, margin, getattr(final, "predict_proba", final.predict), classes)


def read(final: Any, scale: str, inputs: Any) -> Form:
    return parse(final).form(scale, type(final).__name__)


def names(model: Any) -> Sequence[str] | None:
    booster = model if hasattr(model, "feature_name") else getattr(model, "_Booster", None)
    return None if booster is None else getattr(model, "feature_names_in_", booster.feature_name())


def _lightgbm_margin(final: Any, divisor: int, inputs: Any) -> Floats:
    return final.predict(inputs, raw_score=True) / divisor
