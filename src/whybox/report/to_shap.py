"""An explanation in the shap package's own type."""

from typing import Any

import numpy as np

from whybox.core.errors import InputError
from whybox.report.rows import as_numbers, columns_of, shown_values
from whybox.results.explanation import Explanation


def to_shap(e: Explanation) -> Any:
    """shap colours by `data`, which must be numbers, and labels by `display_data`."""
    try:
        import shap
    except ImportError:
        raise InputError("to_shap needs the shap package. Install shap.") from None
    features = columns_of(e)
    data = np.column_stack([as_numbers(columns)[0] for columns in features])
    shown = None
    for place, columns in enumerate(features):
        if len(columns) > 1 or columns[0].dtype.kind not in "fiu":
            shown = data.astype(object) if shown is None else shown
            shown[:, place] = ["…" if text is None else text for text in shown_values(columns)]
    return shap.Explanation(
        values=e.values.copy(),
        base_values=e.base_values.copy(),
        data=data,
        display_data=shown,
        feature_names=list(e.feature_names),
        output_names=np.array(e.targets, str).tolist() if e.values.ndim == 3 else None,
    )
