"""Rows with some columns hidden: how the metrics and surrogates perturb data."""

import numpy as np

from whybox.core.arrays import Bools, Floats


def masked_rows(rows: Floats, fills: Floats, keep: Bools) -> Floats:
    """Take each cell from `rows` where `keep` holds, and from `fills` elsewhere.

    The three broadcast against each other, with columns last. The leading axes are flattened, so
    the result is (masked rows, columns).
    """
    mixed = np.where(keep, rows, fills)
    return mixed.reshape(-1, mixed.shape[-1])
