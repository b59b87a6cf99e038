"""CatBoost's lookups, compiled."""

import numpy as np

from whybox.core.arrays import Floats, Ints
from whybox.core.compiled import compiled
from whybox.models.libraries.catboost.statistics import ABOVE, EMPTY, EQUAL, HASH, MIXER

BLOCK = 64


@compiled()
def look_up(
    cells: Floats, plan: Ints, parts: Floats, keys: Ints, values: Floats, out: Floats
) -> None:
    """Fill the last columns of `out`, one for each line of `CatBoostEncoder`'s plan."""
    mixed, mixer = np.empty(BLOCK, np.uint64), np.uint64(MIXER)
    for first in range(0, len(cells), BLOCK):
        block = cells[first : first + BLOCK].T.copy()
        for column in range(len(plan)):
            first_part, count, first_slot, size, mask = plan[column]
            mixed[:] = 0
            for part in range(first_part, first_part + count):
                own, how, other = block[int(parts[part, 0])], parts[part, 1], parts[part, 2]
                for row in range(len(own)):
                    cell = own[row]
                    is_above = cell > other if how == ABOVE else not cell <= other
                    word = np.int64(
                        cell if how == HASH else cell == other if how == EQUAL else is_above
                    )
                    mixed[row] = mixer * (mixed[row] + mixer * np.uint64(word))
            slots, found = keys[first_slot : first_slot + size], values[first_slot:]
            for row in range(block.shape[1]):
                at = np.int64(mixed[row]) & mask
                while (slots[at] != mixed[row]) & (slots[at] != np.uint64(EMPTY)):
                    at = at + 1 if at + 1 < size else 0
                out[first + row, column - len(plan)] = found[at]
