"""The loops that describe the background's bins, and pass over LIME's shared samples.

`keys` is (terms, samples), in float32 so that a comparison and a sum fill the same vector lanes.
The regressor z of a term is its key if it is a slope, else 1 where its key is the row's.
"""

import numpy as np

from whybox.core.arrays import Bools, Floats, Ints
from whybox.core.compiled import compiled

# Sums may be reordered, so that they vectorise. Comparisons with NaN keep their meaning.
kernel = compiled(fastmath={"reassoc", "contract", "nsz"})

WIDTH = 1.125  # lime's weight is exp(−distance² / (WIDTH · terms))
MOST_SWEEPS = 20
ZERO = np.float32(0)


@compiled()
def describe_bins(
    ordered: Floats, counts: Floats, edges: Floats, continuous: bool
) -> tuple[Floats, Floats]:
    """Each bin's share of `ordered`, and the truncated normal that stands for its values."""
    shares, normals = np.zeros(len(edges) + 1), np.zeros((len(edges) + 1, 4))
    finite = ordered[np.isfinite(ordered)]
    start = 0
    for b in range(len(shares)):
        stop = np.searchsorted(ordered, edges[b], "right") if b < len(edges) else len(ordered)
        if stop > start:
            own = counts[start:stop]
            shares[b] = own.sum()
            low, high = ordered[start], ordered[stop - 1]
            normals[b] = low, 0.0, low, high
            if low < high:
                unit = (ordered[start:stop] - low) / (high - low)  # squares cannot overflow
                mean = np.sum(own * unit) / shares[b]
                spread = np.sqrt(np.sum(own * (unit - mean) ** 2) / shares[b])
                normals[b, :2] = min(low + mean * (high - low), high), spread * (high - low)
                if continuous:  # other types are rounded, which must not leave the bin
                    normals[b, 2:] = max(edges[b - 1], finite[0]), min(edges[b], finite[-1])
        start = stop
    return shares / shares.sum(), normals


@kernel
def backfit(
    keys: Floats, weights: Floats, is_slope: Bools, starts: Ints, sizes: Floats, left: Floats
) -> Floats:
    """Fit the additive model by least squares, a term at a time, and take it from `left`.

    Term j has the effects from `starts[j]` on: one for each bin, or one slope. `sizes` is each
    effect's Σz², or infinity to leave it at 0.
    """
    effects = np.zeros(len(sizes))
    for _ in range(MOST_SWEEPS):
        gain = 0.0
        for term in range(len(keys)):
            own = slice(starts[term], starts[term + 1])
            steps = _fit_term(keys[term], weights, is_slope[term], sizes[own], left)
            effects[own] += steps
            gain += np.sum(steps[steps != 0] ** 2 * sizes[own][steps != 0])
        if gain <= 0.01 * np.sum(weights * left * left):
            break
    return effects


@kernel
def _fit_term(keys: Floats, weights: Floats, is_slope: bool, sizes: Floats, left: Floats) -> Floats:
    steps = np.zeros(len(sizes))
    if is_slope:
        centred = keys - np.sum(weights * keys) / np.sum(weights)
        steps[0] = np.sum(weights * centred * left) / sizes[0]
        left -= steps[0] * centred
        return steps
    for n in range(len(keys)):
        steps[np.uint32(keys[n])] += weights[n] * left[n]
    steps /= sizes
    for n in range(len(keys)):
        left[n] -= steps[np.uint32(keys[n])]
    return steps


@kernel
def local_sums(
    samples: tuple[Floats, Floats, Bools, Floats, Floats],
    rows: Floats,
    columns: Ints,
    totals: Floats,
    sums: Floats,
) -> None:
    """Fill in the weighted sums for `rows` of keys, and for the outputs that `columns` picks.

    With weights w, scores y, residuals r and v = (wr)²:
    `totals` is (rows, targets, 6): Σ of w, w², wy, wy², wr, v.
    `sums` is (rows, targets, terms, 5): Σ of wz, wz², wrz, vz, vz².
    """
    keys, weights, is_slope, scores, residuals = samples
    by_mismatches = np.exp(-np.arange(len(keys) + 1) / (WIDTH * len(keys))).astype(np.float32)
    w, wr = np.empty(keys.shape[1], np.float32), np.empty(keys.shape[1], np.float32)
    for i, row in enumerate(rows):
        _weigh_bins(keys, is_slope, row, by_mismatches, w)
        w *= weights
        if is_slope.any():
            _weigh_slopes(keys, is_slope, row, w)
        for t, column in enumerate(columns[i]):
            totals[i, t] = _totals(w, scores[column], residuals[column], wr)
            for j in range(len(keys)):
                if is_slope[j]:
                    sums[i, t, j] = _slope_sums(keys[j], w, wr)
                else:
                    sums[i, t, j] = _bin_sums(keys[j], row[j], w, wr)


@kernel
def _weigh_bins(keys: Floats, is_slope: Bools, row: Floats, table: Floats, w: Floats) -> None:
    mismatches = np.zeros(len(w), np.uint32)
    for j in range(len(keys)):
        if not is_slope[j]:
            drawn, key = keys[j], row[j]
            for n in range(len(w)):
                mismatches[n] += drawn[n] != key
    for n in range(len(w)):
        w[n] = table[mismatches[n]]


@kernel
def _weigh_slopes(keys: Floats, is_slope: Bools, row: Floats, w: Floats) -> None:
    """Distances count from the nearest sample's, so that a far row's weights do not underflow."""
    distances = np.zeros(len(w), np.float32)
    for j in range(len(keys)):
        if is_slope[j] and not np.isnan(row[j]):
            drawn, twice = keys[j], row[j] + row[j]
            for n in range(len(w)):
                distances[n] += drawn[n] * (drawn[n] - twice)  # the square, less a constant
    nearest, scale = distances.min(), np.float32(-1 / (WIDTH * len(keys)))
    for n in range(len(w)):
        w[n] *= np.exp((distances[n] - nearest) * scale)


@kernel
def _totals(w: Floats, y: Floats, r: Floats, wr: Floats) -> tuple[float, ...]:
    a = b = c = d = e = f = 0.0
    for n in range(len(w)):
        wr[n] = w[n] * r[n]
        a += w[n]
        b += w[n] * w[n]
        c += w[n] * y[n]
        d += w[n] * y[n] * y[n]
        e += wr[n]
        f += wr[n] * wr[n]
    return a, b, c, d, e, f


@kernel
def _bin_sums(drawn: Floats, key: np.float32, w: Floats, wr: Floats) -> tuple[np.float32, ...]:
    wz = wrz = vz = ZERO
    for n in range(len(w)):
        weight, weighted = w[n], wr[n]  # loaded before the test, or it would become a branch
        matched = weighted if drawn[n] == key else ZERO
        wz += weight if drawn[n] == key else ZERO
        wrz += matched
        vz += matched * matched
    return wz, wz, wrz, vz, vz


@kernel
def _slope_sums(z: Floats, w: Floats, wr: Floats) -> tuple[np.float32, ...]:
    wz = wzz = wrz = vz = vzz = ZERO
    for n in range(len(w)):
        product = wr[n] * z[n]
        wz += w[n] * z[n]
        wzz += w[n] * z[n] * z[n]
        wrz += product
        vz += product * wr[n]
        vzz += product * product
    return wz, wzz, wrz, vz, vzz
