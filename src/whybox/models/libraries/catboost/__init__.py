"""CatBoost."""

import json
from functools import partial
from typing import Any

from whybox.models.boosting import LOG_LINKS, booster_calls
from whybox.models.calls import Calls, classes_of
from whybox.models.form import Form
from whybox.models.libraries.catboost.trees import parse


def calls(final: Any, inputs: Any) -> Calls:
    if type(final).__name__ == "CatBoostRanker":
        return Calls({"prediction": final.predict}, None)
    # A sum of models has no settings of its own.
    settings = json.loads(dict(final.get_metadata()).get("params", "{}"))
    loss = settings.get("loss_function", {}).get("type", "")
    classes = classes_of(final)
    margin = partial(final.predict, prediction_type="RawFormulaVal")
    if loss in ("Logloss", "CrossEntropy"):
        scale, classes = "log_odds", classes or (0, 1)
    else:
        scale = "margin" if classes else "log" if LOG_LINKS.search(loss) else "prediction"
    kind = "Probability" if classes else "Exponent" if scale == "log" else "RawFormulaVal"
    return booster_calls(scale, margin, partial(final.predict, prediction_type=kind), classes)


def read(final: Any, scale: str, inputs: Any) -> Form:
    return parse(final).form(scale, type(final).__name__)
