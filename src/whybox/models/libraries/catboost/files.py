"""CatBoost's model files, and what a model says of its columns."""

import json
import re
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from whybox.models.expected import NUMBER, TEXT, ByColumn, Glimpse
from whybox.models.files import optional

JSON_START = re.compile(rb'\{\s*"(ctr_data|features_info|model_info|oblivious_trees)"')


def load(path: Path, start: bytes) -> Any:
    if start.startswith(b"CBM1"):
        return optional("catboost").CatBoost().load_model(str(path))
    if not JSON_START.match(start):
        return None
    json.loads(path.read_bytes())  # CatBoost takes what it can from a file that is cut short
    return optional("catboost").CatBoost().load_model(str(path), format="json")


def width(model: Any) -> int | None:
    return len(model.feature_names_ or ()) or None


def expected(model: Any, columns: Sequence[str], glimpse: Glimpse) -> ByColumn:
    text = {*model.get_cat_feature_indices(), *model.get_text_feature_indices()}
    return {name: TEXT if j in text else NUMBER for j, name in enumerate(columns)}
