"""CatBoost's model files, and what a model says of its columns."""

import json
import re
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np

from whybox.models.expected import NUMBER, TEXT, ByColumn, Glimpse
from whybox.models.files import optional
from whybox.models.libraries.catboost.trees import check_bytes
from whybox.models.parsed import check_indices

JSON_START = re.compile(rb'\{\s*"(ctr_data|features_info|model_info|oblivious_trees)"')


def load(path: Path, start: bytes) -> Any:
    if start.startswith(b"CBM1"):
        check_bytes(path.read_bytes())
        return optional("catboost").CatBoost().load_model(str(path))
    if not JSON_START.match(start):
        return None
    _check_json(path.read_bytes())
    model = optional("catboost").CatBoost().load_model(str(path), format="json")
    check_bytes(model._serialize_model())
    return model


def _check_json(content: bytes) -> None:
    """CatBoost takes what it can from a file that is cut short, and follows any split's index."""
    dump = json.loads(content)
    features = [each for kind in dump["features_info"].values() for each in kind]
    count = sum(len(each.get("borders") or each.get("values") or ()) for each in features)
    splits = np.array(re.findall(rb'"split_index":\s*(-?\d+)', content), int)
    strides = np.array([table["hash_stride"] for table in dump.get("ctr_data", {}).values()])
    check_indices((splits, count), (strides - 1, len(content)))


def width(model: Any) -> int | None:
    return len(model.feature_names_ or ()) or None


def expected(model: Any, columns: Sequence[str], glimpse: Glimpse) -> ByColumn:
    text = {*model.get_cat_feature_indices(), *model.get_text_feature_indices()}
    return {name: TEXT if j in text else NUMBER for j, name in enumerate(columns)}
