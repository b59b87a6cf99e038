"""Random ensembles, and both games by their definitions."""

from itertools import combinations
from math import comb

import numpy as np

from tests.oracles import coalitions, shapley_values
from whybox.trees.ensemble import Ensemble

CODES = np.array([0, 1, 2, 3, 63, 64, 65, 200, 70_000])
NUMBERS = np.array([-np.inf, -1.5, -1e-300, 0.0, 0.5, 1.0, 2.5, np.inf])


def ensemble_of(trees, n_features, outputs=1, first_output=None):
    """From nested dicts: a leaf has `value`; a split has `left`, `right` and `feature`."""
    nodes = []

    def add(node):
        index = len(nodes)
        nodes.append(dict(node))
        if "left" in node:  # right first: the kernels must assume no order
            nodes[index].update(right=add(node["right"]), left=add(node["left"]))
        return index

    def field(name, default, dtype):
        return np.array([node.get(name, default) for node in nodes], dtype)

    roots = np.array([add(tree) for tree in trees], np.int32)
    width = max((np.size(node["value"]) for node in nodes if "value" in node), default=1)
    sets = [sorted(node.get("categories", [])) for node in nodes]
    return Ensemble(
        roots=roots,
        first_output=np.array(first_output or [0] * len(trees), np.int32),
        left=field("left", -1, np.int32),
        right=field("right", -1, np.int32),
        feature=field("feature", -1, np.int32),
        threshold=field("threshold", np.nan, float),
        missing_left=field("missing_left", False, bool),
        category_start=np.cumsum([0, *map(len, sets)]).astype(np.int32),
        categories=np.array([code for codes in sets for code in codes], np.int32),
        cover=field("cover", 1.0, float),
        value=np.array([np.resize(n.get("value", np.nan), width) for n in nodes]).reshape(
            -1, width
        ),
        base=np.arange(outputs) + 0.25,
        n_features=n_features,
    )


def random_tree(rng, n_features, depth, width, branching):
    """Every third feature has categories. One child always goes on to the full depth."""
    cover = 0.0 if rng.random() < 0.15 else rng.exponential()
    if depth == 0:
        return {"value": rng.normal(size=width) * (rng.random() > 0.1), "cover": cover}
    depths = rng.permutation([depth - 1, (depth - 1) * (rng.random() < branching)])
    left, right = (random_tree(rng, n_features, d, width, branching) for d in depths)
    feature = rng.integers(n_features)
    if feature % 3 == 2:
        test = {"categories": rng.choice(CODES, rng.integers(len(CODES)), replace=False)}
    else:
        test = {"threshold": rng.choice(NUMBERS)}
    split = {"feature": feature, "missing_left": rng.random() < 0.5, "cover": cover}
    return {"left": left, "right": right, **split, **test}


def random_ensemble(rng, n_features, depths, width=1, outputs=1):
    trees = [random_tree(rng, n_features, d, width, min(0.9, 1.5 / max(d, 1))) for d in depths]
    first_output = list(rng.integers(outputs - width + 1, size=len(trees)))
    return ensemble_of(trees, n_features, outputs, first_output)


def random_rows(rng, rows, n_features):
    """Ties with the thresholds, NaN, and codes that no split lists."""
    codes, numbers = [*CODES, np.nan, -1, 5, 1.5, 1e12], [*NUMBERS, np.nan, 0.75]
    return np.column_stack(
        [rng.choice(codes if j % 3 == 2 else numbers, rows) for j in range(n_features)]
    )


def expectation(trees, matrix, known=True):
    """(rows, outputs), averaging by cover over the splits on features that are not `known`."""
    known = np.broadcast_to(known, matrix.shape)
    scores = np.tile(trees.base, (len(matrix), 1))

    def visit(node, weight, outputs):
        left, right, feature = trees.left[node], trees.right[node], trees.feature[node]
        if left < 0:
            scores[:, outputs] += weight[:, None] * trees.value[node]
            return
        x = matrix[:, feature]
        codes = trees.categories[trees.category_start[node] : trees.category_start[node + 1]]
        passes = (x <= trees.threshold[node]) | (x[:, None] == codes).any(axis=1)
        goes_left = np.where(np.isnan(x), trees.missing_left[node], passes)
        total = trees.cover[left] + trees.cover[right]
        share = np.where(known[:, feature], goes_left, trees.cover[left] / total if total else 0.5)
        visit(left, weight * share, outputs)
        visit(right, weight * (1 - share), outputs)

    for root, first in zip(trees.roots, trees.first_output, strict=True):
        visit(root, np.ones(len(matrix)), slice(first, first + trees.value.shape[1]))
    return scores


def worths(trees, row, known, background=None):
    """(coalitions, outputs), for coalitions given as masks over the features."""
    if background is None:
        return expectation(trees, np.broadcast_to(row, known.shape), known)
    mixed = np.where(known[:, None], row, background).reshape(-1, len(row))
    return expectation(trees, mixed).reshape(len(known), len(background), -1).mean(axis=1)


def shapley(worth):
    """Values (players, outputs) and interactions (players, players, outputs), by enumeration."""
    n = len(worth).bit_length() - 1
    masks, sizes = np.arange(2**n), coalitions(n).sum(axis=1)
    weights = np.array([1 / ((n - 1) * comb(n - 2, size)) for size in range(n - 1)])
    values, pairs = shapley_values(worth), np.zeros((n, n, worth.shape[1]))
    for i, j in combinations(range(n), 2):
        a, b = 1 << i, 1 << j
        s = masks[masks & (a | b) == 0]
        change = worth[s | a | b] - worth[s | a] - worth[s | b] + worth[s]
        pairs[i, j] = pairs[j, i] = weights[sizes[s]] @ change / 2
    pairs[np.diag_indices(n)] = values - pairs.sum(axis=1)
    return values, pairs
