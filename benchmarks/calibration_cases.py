"""Models made to mislead a sampler, with their true values in closed form.

A model is a sum of products of one-column functions. Both its Shapley values and the limit of its
LIME coefficients follow from that form, without any of whybox's code.
"""

from dataclasses import dataclass
from functools import cache

import numpy as np
from scipy.special import ndtr, ndtri

from benchmarks.harness import dataset

COLUMNS = 14
SIZES = (100, 1000, 5000, 20_000)
SHARES = (0.0005, 0.003, 0.02)  # of the background that meets a rule
JUMPS = (5, 30, 200, 1000)  # in standard deviations of a column's own effect
GRID = (np.arange(100_000) + 0.5) / 100_000


@dataclass(eq=False)
class Case:
    background: np.ndarray
    rows: np.ndarray
    products: list  # each a factor and {column: function}
    ruled: list  # the columns of the rules

    def __call__(self, X):
        total = np.zeros(len(X))
        for factor, parts in self.products:
            total += factor * np.prod([g(X[:, j]) for j, g in parts.items()], axis=0)
        return total

    @property
    def unused(self):
        return sorted(set(range(COLUMNS)) - {j for _, parts in self.products for j in parts})

    def shapley(self):
        """In a product, column j gets ∫ (x_j − b_j) Π (t x_k + (1 − t) b_k) dt, over k ≠ j."""
        values, (t, dt) = np.zeros(self.rows.shape), np.polynomial.legendre.leggauss(4)
        t = (t[:, None, None] + 1) / 2
        for factor, parts in self.products:
            x, b = (
                np.array([g(table[:, j]) for j, g in parts.items()], float)
                for table in (self.rows, self.background)
            )
            for row, own in enumerate(x.T[..., None]):
                path = t * own + (1 - t) * b
                for k, j in enumerate(parts):
                    others = dt / 2 @ np.delete(path, k, axis=1).prod(axis=1)
                    values[row, j] += factor * np.mean((own[k] - b[k]) * others)
        return values

    def lime(self):
        """Columns stay independent under LIME's weights, so means of products are products."""
        values, miss = np.zeros(self.rows.shape), np.exp(-1 / (1.125 * COLUMNS))
        drawn = cache(lambda j: _bins(self.background[:, j]))
        for factor, parts in self.products:
            gaps, means = [], []
            for j, g in parts.items():
                edges, shares, draws = drawn(j)
                by_bin = np.array([np.mean(g(each)) for each in draws])
                own = edges.searchsorted(self.rows[:, j])
                inside, rest = shares[own] * by_bin[own], 1 - shares[own]
                outside = shares @ by_bin - inside
                gaps.append((by_bin[own] - outside / np.maximum(rest, 1e-12)) * (rest > 1e-12))
                means.append((inside + miss * outside) / (shares[own] + miss * rest))
            for k, j in enumerate(parts):
                values[:, j] += factor * gaps[k] * np.delete(means, k, axis=0).prod(axis=0)
        return values


def _bins(column):
    """The edges of a column's quartiles, their shares, and a fine grid of what each sends."""
    edges, whole = np.unique(np.percentile(column, [25, 50, 75])), (column % 1 == 0).all()
    if column.min() < edges[0] == column.max():
        edges = np.array([column[column < column.max()].max()])
    bounds, of_row = [column.min(), *edges, column.max()], edges.searchsorted(column)
    draws = []
    for b in range(len(edges) + 1):
        own = column[of_row == b]
        if len(own) == 0 or own.min() == own.max():
            draws.append(own[:1] if len(own) else column[:1])
            continue
        ends = np.array((own.min(), own.max()) if whole else bounds[b : b + 2]) - own.mean()
        low, high = ndtr(ends / own.std())
        grid = own.mean() + own.std() * ndtri(low + (high - low) * GRID)
        draws.append(np.rint(grid) if whole else grid)
    return edges, np.bincount(of_row, minlength=len(draws)) / len(column), draws


def table(name, size, rng):
    """Synthetic, or a dataset's most varied numeric columns. A small one gives all its rows."""
    shape = (size, COLUMNS)
    if name == "normal":
        return rng.normal(size=shape)
    if name == "lognormal":
        return rng.lognormal(size=shape)
    if name == "student":
        return rng.standard_t(2.5, size=shape)
    if name == "correlated":
        return rng.normal(size=shape) + rng.normal(size=(size, 1))
    frame = _varied_columns(name).iloc[:, rng.permutation(COLUMNS)]
    return frame.sample(min(size, len(frame)), random_state=rng).to_numpy(float, copy=True)


@cache
def _varied_columns(name):
    frame = dataset(name)[0].select_dtypes("number").dropna()
    return frame[frame.nunique().nlargest(COLUMNS).index]


def scaled(column, g=lambda z: z):
    middle, spread = np.median(column), column.std()
    return lambda values: g((values - middle) / spread)


def condition(column, share, kind):
    """About `share` of the column meets it, at its "top", its "bottom" or "inside"."""
    start = {"top": 1 - share, "bottom": 0, "inside": 0.6 * (1 - share)}[kind]
    low, high = np.quantile(column, [start, min(start + share, 1)], method="nearest")
    low, high = -np.inf if kind == "bottom" else low, np.inf if kind == "top" else high
    return lambda values: (low <= values) & (values <= high)


def rule(X, columns, share, kinds, rng):
    powers = rng.dirichlet(np.ones(len(columns)))
    return {
        j: condition(X[:, j], share**power, kind)
        for j, power, kind in zip(columns, powers, kinds, strict=True)
    }


def flags(X, columns, share, rng):
    X[:, columns] = rng.random((len(X), len(columns))) < share ** (1 / len(columns))
    return {j: lambda values: values > 0.5 for j in columns}


def duplicates(X, share, rng):
    X[:, 1], X[:, 13] = X[:, 0], X[:, 2]
    return [rule(X, [0, 1, 2], share, ["top"] * 3, rng)]


def steps(X, share, rng, count):
    kinds = rng.choice(["top", "bottom"], (count, 3))
    return [rule(X, rng.choice(6, 3, replace=False), share, each, rng) for each in kinds]


# From a table and a share to the rules. The first half served to develop the methods.
FAMILIES = {
    "two thresholds": lambda X, s, rng: [rule(X, [0, 1], s, ["top"] * 2, rng)],
    "three flags": lambda X, s, rng: [flags(X, [0, 1, 2], s, rng)],
    "a window and a threshold": lambda X, s, rng: [rule(X, [0, 1], s, ["inside", "top"], rng)],
    "three steps": lambda X, s, rng: steps(X, s, rng, 3),
    "a product of two tails": lambda X, s, rng: [{j: scaled(X[:, j]) for j in (0, 1)}],
    "one threshold": lambda X, s, rng: [rule(X, [0], s, ["top"], rng)],
    "four thresholds": lambda X, s, rng: [rule(X, range(4), s, ["top", "bottom"] * 2, rng)],
    "two flags": lambda X, s, rng: [flags(X, [0, 1], s, rng)],
    "three windows": lambda X, s, rng: [rule(X, [0, 1, 2], s, ["inside"] * 3, rng)],
    "eight steps": lambda X, s, rng: steps(X, s, rng, 8),
    "a product of three tails": lambda X, s, rng: [{j: scaled(X[:, j]) for j in (0, 1, 2)}],
    "duplicated columns": duplicates,
}
DEVELOPED = (list(FAMILIES)[:6], ("normal", "lognormal", "spambase", "elevators"))
REPORTED = (
    list(FAMILIES)[6:],
    ("student", "correlated", "default_of_credit_card_clients", "ringnorm"),
)


def case(family, data, size, seed, rows=6):
    """The rules, on top of two or eight smooth columns. Half of the rows meet part of a rule."""
    rng = np.random.default_rng([seed, size, list(FAMILIES).index(family)])
    X = table(data, size + rows, rng)
    rules = FAMILIES[family](X, max(rng.choice(SHARES), 1 / len(X)), rng)
    X, background = X[:rows], X[rows:]
    for row in X[::2]:
        for j, g in rules[0].items():
            if len(met := background[g(background[:, j]) > 0, j]) and rng.random() < 0.5:
                row[j] = rng.choice(met)
    jump = 1 if "product" in family else rng.choice(JUMPS)
    smooth = range(4, rng.choice([6, 12]))
    products = [(jump, parts) for parts in rules]
    products += [(rng.uniform(0.3, 1), {j: scaled(background[:, j])}) for j in smooth]
    if rng.random() < 0.5:
        products.append((1, {j: scaled(background[:, j], np.tanh) for j in smooth[:3]}))
    return Case(background, X, products, sorted({j for parts in rules for j in parts}))
