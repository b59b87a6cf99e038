"""The Shapley values and pairwise interactions of a tree ensemble, in either game."""

from collections.abc import Callable, Iterator
from math import ceil
from threading import Event

import numpy as np

from whybox.core.arrays import Floats, Ints
from whybox.core.errors import InputError
from whybox.core.threads import run_in_parts
from whybox.trees.ensemble import Ensemble
from whybox.trees.grove import Algorithm, BackgroundPart, Grove, Sums, is_symmetric
from whybox.trees.keys import MOST_SLOTS, Census, find_twigs, most_keys
from whybox.trees.layout import lay_out
from whybox.trees.mixes import Mixes
from whybox.trees.symmetric import MOST_DEPTH, Symmetric
from whybox.trees.twigs import Twigs
from whybox.trees.vectors import aligned
from whybox.trees.walk import Walk, padded

GROVE_NODES = 2**19
BLOCK_ROWS, WALK_ROWS = 30_000, 992  # with a power of two, the columns would collide in the cache
BLOCK_CELLS = 2**22
# Of the background's keys, which take 16 bytes each: how many a grove aims at, how many can be
# counted at one time, and how many are kept between calls.
GROVE_KEYS, MOST_KEYS, KEPT_KEYS = 2**22, 2**26, 2**25


class TreeGame:
    """Picklable and thread-safe. A row's results have the same bits in any batch.

    Without a background the game is path-dependent: an absent player's splits are averaged by
    cover. With one it is interventional: absent players take their values from each background row.

    Args:
        players: The player of each of the ensemble's features.
        background: (rows, n_features), encoded as the matrices to explain.
        weights: (rows,), of the background, on any scale. None if they are equal.
    """

    def __init__(
        self,
        ensemble: Ensemble,
        players: Ints,
        n_players: int,
        background: Floats | None = None,
        n_jobs: int = 1,
        weights: Floats | None = None,
    ) -> None:
        if len(players) != ensemble.n_features or not all(0 <= p < n_players for p in players):
            raise InputError(f"Each feature of the trees needs a player below {n_players}.")
        self._ensemble, self._n_players, self._n_jobs = ensemble, n_players, n_jobs
        nodes, roots = lay_out(ensemble, players)
        self._leaf_values = np.array(ensemble.value[nodes["source"]].T, float, order="C")
        self._leaf_values[:, nodes["player"] >= 0] = 0
        planner = _Planner(ensemble, nodes, roots)
        # Twigs gain from many rows at once. The walk gains from a block that stays in the cache.
        self._most_rows = WALK_ROWS if background is None else BLOCK_ROWS
        self._padded: Callable[[int], int] = padded if background is None else int
        if background is None:
            self._plan = list(planner.path_dependent())
            means = np.add.reduceat(self._leaf_values * nodes["weight"], roots, axis=1)
            self.base_values = np.array(ensemble.base, float)
            np.add.at(
                self.base_values, ensemble.first_output + np.arange(len(means))[:, None], means
            )
        else:
            if not len(background):
                raise InputError("The background has no rows. Give some, or give None.")
            self.base_values = np.average(ensemble.predict(background), axis=0, weights=weights)
            weights = np.ones(len(background)) if weights is None else np.array(weights, float)
            whole = BackgroundPart(np.array(background.T, float, order="C"), weights, weights.sum())
            self._plan = list(planner.interventional(whole))

    def values(self, matrix: Floats, columns: Ints, stop: Event | None = None) -> Floats:
        """(rows, players, targets), where `columns`, (rows, targets), picks each row's outputs."""
        values = np.empty((len(matrix), self._n_players, columns.shape[1]))

        def keep(rows: Ints, targets: Ints, totals: Floats) -> None:
            values[rows, :, targets] = totals.T

        self._solve(matrix, columns, None, keep, stop)
        return values

    def with_interactions(
        self, matrix: Floats, columns: Ints, stop: Event | None = None
    ) -> tuple[Floats, Floats]:
        """The `values`, and the (rows, players, players, targets) interactions that sum to them.

        Each side has half of a pair's Shapley interaction index. The diagonal has the rest of the
        player's Shapley value.
        """
        players = self._n_players
        pairs = np.diag(np.arange(players))
        lower = np.tril_indices(players, -1)
        pairs[lower] = pairs.T[lower] = players + np.arange(len(lower[0]))
        values = np.empty((len(matrix), players, columns.shape[1]))
        interactions = np.empty((len(matrix), players, *values.shape[1:]))

        def keep(rows: Ints, targets: Ints, totals: Floats) -> None:
            values[rows, :, targets] = totals[:players].T
            totals[players:] /= 2
            for player in range(1, players):
                halves = totals[pairs[player, 0] : pairs[player, 0] + player]
                totals[:player] -= halves
                totals[player] -= np.cumsum(halves, axis=0)[-1]  # `sum` varies its order by shape
            for start in range(0, len(rows), 64):  # a transpose that stays in the cache
                part = slice(start, start + 64)
                interactions[rows[part], :, :, targets[part]] = totals[:, part].T[:, pairs]

        self._solve(matrix, columns, pairs, keep, stop)
        return values, interactions

    def _solve(
        self,
        matrix: Floats,
        columns: Ints,
        pairs: Ints | None,
        keep: Callable[[Ints, Ints, Floats], None],
        stop: Event | None,
    ) -> None:
        """Give `keep` the totals of each block of (row, target) cells that want one output."""
        self._ensemble.check_matrix(matrix)
        matrix = np.ascontiguousarray(matrix)
        n_terms = self._n_players if pairs is None else pairs.max() + 1
        most_rows = min(self._most_rows, max(16, BLOCK_CELLS // max(n_terms, matrix.shape[1])))

        def solve_part(start: int, end: int) -> None:
            for output in np.bincount(columns[start:end].ravel()).nonzero()[0].tolist():
                rows, targets = (columns[start:end] == output).nonzero()
                for block in _even_blocks(len(rows), most_rows):
                    chosen = start + rows[block]
                    keep(
                        chosen,
                        targets[block],
                        self._totals(matrix, chosen, output, n_terms, pairs, stop),
                    )

        run_in_parts(solve_part, len(matrix), self._n_jobs, least=64)

    def _totals(
        self,
        matrix: Floats,
        rows: Ints,
        output: int,
        terms: int,
        pairs: Ints | None,
        stop: Event | None,
    ) -> Floats:
        both = aligned((terms + matrix.shape[1], self._padded(len(rows))))
        totals, cells = both[:terms], both[terms:]
        for at in range(0, len(rows), 128):  # a transpose that stays in the cache
            part = matrix.take(rows[at : at + 128], axis=0)
            cells[:, at : at + len(part)] = part.T
        for first, algorithm in self._plan:
            if 0 <= output - first < len(self._leaf_values):
                algorithm.add(
                    Sums(cells, self._leaf_values[output - first], totals, output), pairs, stop
                )
        return totals[:, : len(rows)]


class _Planner:
    """Sorts trees into groves, each with its first output and the algorithm that suits it.

    The plan depends on the model and the background alone, so all batches sum in the same order.
    """

    def __init__(self, ensemble: Ensemble, nodes: np.ndarray, roots: Ints) -> None:
        self.whole, self.first_output = Grove.of(ensemble, nodes, roots), ensemble.first_output
        self.slots = np.maximum.reduceat(nodes["slots"], roots)

    def path_dependent(self) -> Iterator[tuple[int, Algorithm]]:
        for first, trees, grove in self._groves(self.whole.roots // GROVE_NODES):
            walk = Walk(grove, self.slots[trees])
            has_table = grove.depth <= MOST_DEPTH and is_symmetric(grove)
            yield first, Symmetric(walk, self.slots[trees]) if has_table else walk

    def interventional(self, background: BackgroundPart) -> Iterator[tuple[int, Algorithm]]:
        nodes, roots, room = self.whole.nodes, self.whole.roots, KEPT_KEYS
        twigs = find_twigs(nodes)
        owner = np.searchsorted(roots, twigs, "right") - 1
        keys = most_keys(nodes, twigs, len(background.weights))
        filled = keys.cumsum()[np.searchsorted(twigs, roots)] // GROVE_KEYS
        for first, trees, grove in self._groves(np.where(self.slots > MOST_SLOTS, -1, filled)):
            if grove.slots > MOST_SLOTS:
                yield first, Mixes(grove, background)
                continue
            own = twigs[np.isin(owner, trees)]
            for part in _countable_parts(nodes, own, background):
                census = Census.of(grove, own, part) if room > 0 else None
                room -= len(census.keys) if census else 0
                yield first, Twigs(grove, own, part, census, KEPT_KEYS * len(own) // len(twigs))

    def _groves(self, kinds: Ints) -> Iterator[tuple[int, Ints, Grove]]:
        """The trees of each first output and kind, but for those with no split."""
        groups: dict[tuple[int, int], list[int]] = {}
        for tree, group in enumerate(zip(self.first_output.tolist(), kinds.tolist(), strict=True)):
            if self.slots[tree]:
                groups.setdefault(group, []).append(tree)
        for (first, _), trees in groups.items():
            roots, slots = self.whole.roots[trees], int(self.slots[trees].max())
            yield first, np.array(trees), self.whole._replace(roots=roots, slots=slots)


def _countable_parts(
    nodes: np.ndarray, twigs: Ints, whole: BackgroundPart
) -> Iterator[BackgroundPart]:
    """The background, in as many parts as it takes for a huge tree's keys to fit in memory."""
    rows = len(whole.weights)
    if rows == 1 or most_keys(nodes, twigs, rows).sum() <= MOST_KEYS:
        yield whole
        return
    for half in _even_blocks(rows, rows - 1):
        part = whole._replace(columns=whole.columns[:, half].copy(), weights=whole.weights[half])
        yield from _countable_parts(nodes, twigs, part)


def _even_blocks(size: int, most: int) -> Iterator[slice]:
    step = ceil(size / ceil(size / most))
    return (slice(start, start + step) for start in range(0, size, step))
