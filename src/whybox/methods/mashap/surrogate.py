"""Tree models fitted to another model's scores, so that the tree kernels can explain them."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np

from whybox.core.arrays import Bools, Floats, Ints
from whybox.core.containers import library_of
from whybox.core.errors import InputError
from whybox.core.masking import masked_rows
from whybox.core.players import Players
from whybox.core.table import Table
from whybox.models.reading import read_final
from whybox.models.trees import Trees
from whybox.trees.game import TreeGame

MOST_TREES = 300
PATIENCE = 15
STOPPING_ROWS = 4_000
FEWEST_TREE_COLUMNS = 6  # a tree that is shown fewer cannot learn how they interact
THREADED_CELLS = 2**21
LIGHTGBM = {
    "objective": "regression",
    "learning_rate": 0.15,
    "num_leaves": 24,
    "max_depth": 6,
    "max_bin": 127,
    "bin_construct_sample_cnt": 20_000,
    "min_data_in_leaf": 5,
    "lambda_l2": 5.0,
    "min_data_per_group": 10,
    "cat_smooth": 1.0,
    "cat_l2": 1.0,
    "deterministic": True,
    "force_col_wise": True,
    "verbosity": -1,
}
GREEDY: Mapping[str, float] = {"feature_fraction_bynode": 0.4}


def mixed_rows(rows: Floats, fills: Floats, players: Players, count: int, seed: int) -> Floats:
    """Rows with some features from `rows` and the rest from `fills`, as Shapley values mix them."""
    rng = np.random.default_rng(seed)
    keep = rng.random((count, len(players))) < rng.random((count, 1))
    picked = [table[rng.integers(len(table), size=count)] for table in (rows, fills)]
    return masked_rows(picked[0], picked[1], keep[:, players.of_column])


@dataclass(frozen=True)
class Trainer:
    """How to fit trees. `template` is an unfitted tree regressor, or None for LightGBM."""

    template: Any = None
    seed: int = 0
    n_jobs: int = 1
    style: Mapping[str, float] = field(default_factory=lambda: GREEDY)

    def fit(
        self,
        rows: Table,
        scores: Floats,
        held_out: Bools,
        start: "Surrogate | None" = None,
        spread: Floats | None = None,
    ) -> "Surrogate":
        """Fit one model an output. Rows that are `held_out` only tell LightGBM when to stop.

        It stops when its gains are small beside `spread`, by default that of the scores.
        """
        # Standardised, since the boosters hold targets in float32 and have absolute thresholds.
        centre, spread = scores.mean(axis=0), scores.std(axis=0) if spread is None else spread
        scale = np.where(spread > 0, spread, 1.0)
        if start is not None:
            centre, scale = start.centre, start.scale
        fit = self._lightgbm if self.template is None else self._from_template
        earlier = start.models if start else [None] * scores.shape[1]
        models = tuple(
            fit(rows, target, held_out, model)
            for target, model in zip(((scores - centre) / scale).T, earlier, strict=True)
        )
        return Surrogate(models, centre, scale)

    def _lightgbm(self, rows: Table, target: Floats, held_out: Bools, earlier: Any) -> Any:
        import lightgbm

        # On small tables LightGBM's threads only wait on each other, for long if cores are busy.
        threads = self.n_jobs if rows.matrix.size > THREADED_CELLS else 1
        params = {**LIGHTGBM, **self.style, "seed": self.seed % 2**31, "num_threads": threads}
        enough = min(1, FEWEST_TREE_COLUMNS / rows.matrix.shape[1])
        params["feature_fraction"] = max(self.style.get("feature_fraction", 1), enough)
        categories = np.flatnonzero(rows.schema.is_category).tolist()
        train = lightgbm.Dataset(
            rows.matrix[~held_out], target[~held_out], categorical_feature=categories, params=params
        )
        if not held_out.any():
            return lightgbm.train(params, train, MOST_TREES // 3, init_model=earlier)
        some = np.flatnonzero(held_out)[:STOPPING_ROWS]
        check = train.create_valid(rows.matrix[some], target[some], params=params)
        stop = lightgbm.early_stopping(PATIENCE, verbose=False, min_delta=1e-4)
        return lightgbm.train(
            params, train, MOST_TREES, [check], init_model=earlier, callbacks=[stop]
        )

    def _from_template(self, rows: Table, target: Floats, held_out: Bools, earlier: Any) -> Any:
        from sklearn.base import clone

        model = clone(self.template)
        if "random_state" in model.get_params() or "catboost" in library_of(model):
            model.set_params(random_state=self.seed % 2**31)
        carry_on = {} if earlier is None else {_continuation_argument(model): earlier}
        return model.fit(rows.matrix[~held_out], target[~held_out], **carry_on)


@dataclass(frozen=True, eq=False)
class Surrogate:
    """Output k is `centre[k] + scale[k] * models[k]`."""

    models: tuple[Any, ...]
    centre: Floats
    scale: Floats

    def game(
        self,
        players: Players,
        background: Floats | None,
        n_jobs: int,
        weights: Floats | None = None,
    ) -> "SurrogateGame":
        """Against `background`, or path-dependent without one."""
        readings, games = [], []
        for fitted, centre, scale in zip(self.models, self.centre, self.scale, strict=True):
            form = read_final(fitted, "prediction", None)
            if (reading := form.trees) is None or form.terms or form.link:
                raise InputError("The surrogate is no plain sum of trees. Give a tree regressor.")
            trees = reading.ensemble
            trees = replace(trees, value=trees.value * scale, base=trees.base * scale + centre)
            encoded = None if background is None else reading.encode(background)
            readings.append(replace(reading, ensemble=trees))
            owners = players.of_column[reading.player]
            games.append(TreeGame(trees, owners, len(players), encoded, n_jobs, weights))
        return SurrogateGame(tuple(readings), tuple(games), len(players))


@dataclass(frozen=True, eq=False)
class SurrogateGame:
    """A surrogate's predictions and exact Shapley values, on a table's matrix."""

    readings: tuple[Trees, ...]
    games: tuple[TreeGame, ...]
    n_players: int

    @property
    def base_values(self) -> Floats:
        """(outputs,)."""
        return np.concatenate([game.base_values for game in self.games])

    def predict(self, matrix: Floats) -> Floats:
        """(rows, outputs)."""
        return np.hstack([each.ensemble.predict(each.encode(matrix)) for each in self.readings])

    def values(self, matrix: Floats, columns: Ints) -> Floats:
        """(rows, players, targets), for the outputs that `columns` picks for each row."""
        values = np.empty((len(matrix), self.n_players, columns.shape[1]))
        for output in np.unique(columns):
            rows, places = np.nonzero(columns == output)
            encoded = self.readings[output].encode(matrix[rows])
            only = np.zeros((len(rows), 1), np.intp)
            values[rows, :, places] = self.games[output].values(encoded, only)[..., 0]
        return values


def _continuation_argument(model: Any) -> str:
    if "xgboost" in library_of(model):
        return "xgb_model"
    if library_of(model) & {"lightgbm", "catboost"}:
        return "init_model"
    raise InputError(f"A {type(model).__name__} cannot go on training. Update with refit=True.")
