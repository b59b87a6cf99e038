"""PyTorch."""

from functools import partial
from typing import Any

import numpy as np

from whybox.core.containers import to_pandas
from whybox.core.errors import ModelError
from whybox.models.calls import Calls
from whybox.models.libraries import sklearn
from whybox.models.wrappers import own_method


def calls(module: Any, inputs: Any) -> Calls:
    if own_method(module):
        return sklearn.calls(module, inputs)
    # One call would be enough to change these statistics for good.
    if any(part.training and hasattr(part, "running_mean") for part in module.modules()):
        raise ModelError("The module's batch normalisation is still training. Call eval() on it.")
    return Calls({}, bare=partial(_forward, module))


def _forward(module: Any, inputs: Any) -> Any:
    import torch

    rows = to_pandas(inputs).to_numpy()
    own = next((each for each in module.parameters() if each.is_floating_point()), torch.empty(0))
    looks_up = any(isinstance(part, torch.nn.Embedding) for part in module.modules())
    whole = looks_up and rows.dtype.kind in "iu"
    rows = np.array(rows, np.int64 if whole else np.float64)
    with torch.no_grad():
        scores = module(torch.from_numpy(rows).to(own.device, None if whole else own.dtype))
    return scores.cpu().double().numpy()
