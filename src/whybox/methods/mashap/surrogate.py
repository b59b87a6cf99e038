"""A surrogate: for each output an additive stage, if any, and trees fitted to what it leaves."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np

from whybox.core.arrays import Bools, Floats, Ints
from whybox.core.containers import library_of
from whybox.core.errors import InputError
from whybox.core.masking import masked_rows
from whybox.core.players import Players
from whybox.core.table import Table
from whybox.methods.mashap.stage import Stage, StageGame
from whybox.models.reading import read_final
from whybox.models.trees import Trees
from whybox.trees.game import TreeGame

MOST_TREES, RATE = 300, 0.15
PATIENCE, STOPPING_ROWS = 15, 4_000
FEWEST_TREE_COLUMNS = 6  # a tree that is shown fewer cannot learn how they interact
THREADED_CELLS = 2**21
LIGHTGBM = {
    "objective": "regression",
    "num_leaves": 24,
    "max_depth": 6,
    "feature_fraction_bynode": 0.4,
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


def mixed_rows(rows: Floats, fills: Floats, players: Players, count: int, seed: int) -> Floats:
    """Rows with some features from `rows` and the rest from `fills`, as Shapley values mix them."""
    rng = np.random.default_rng(seed)
    keep = rng.random((count, len(players))) < rng.random((count, 1))
    picked = [table[rng.integers(len(table), size=count)] for table in (rows, fills)]
    return masked_rows(picked[0], picked[1], keep.take(players.of_column, axis=1))


@dataclass(frozen=True)
class Trainer:
    """How to fit trees. `template` is an unfitted tree regressor, or None for LightGBM."""

    template: Any = None
    seed: int = 0
    n_jobs: int = 1
    style: Mapping[str, float] = field(default_factory=dict)  # in place of LIGHTGBM's
    trees: int = MOST_TREES  # fewer take longer steps

    def fit(
        self, rows: Table, scores: Floats, held_out: Bools, start: "Surrogate | None" = None
    ) -> "Surrogate":
        """Add trees to `start`. Rows that are `held_out` only tell LightGBM when to stop."""
        start = start or Surrogate(np.arange(rows.matrix.shape[1]))
        left = scores.T.copy()
        for output, stage in enumerate(start.stages):
            left[output] -= stage.predict(rows.matrix)
        if not start.models:
            # Standardised, since boosters hold targets in float32 and have absolute thresholds.
            scale = np.where(scores.std(axis=0) > 0, scores.std(axis=0), 1.0)
            start = replace(start, models=[None] * len(left), centre=left.mean(axis=1), scale=scale)
        schema = replace(rows.schema, columns=tuple(rows.schema.columns[j] for j in start.columns))
        seen = Table(schema, rows.matrix.take(start.columns, axis=1))
        fit = self._lightgbm if self.template is None else self._from_template
        parts = zip(left, start.centre, start.scale, start.models, strict=True)
        models = [fit(seen, (y - centre) / scale, held_out, old) for y, centre, scale, old in parts]
        return replace(start, models=models)

    def _lightgbm(self, rows: Table, target: Floats, held_out: Bools, earlier: Any) -> Any:
        import lightgbm

        # On small tables LightGBM's threads only wait on each other, for long if cores are busy.
        threads = self.n_jobs if rows.matrix.size > THREADED_CELLS else 1
        params = {**LIGHTGBM, **self.style, "seed": self.seed % 2**31, "num_threads": threads}
        params["learning_rate"] = RATE * (MOST_TREES / self.trees) ** 0.5
        enough = min(1, FEWEST_TREE_COLUMNS / rows.matrix.shape[1])
        params["feature_fraction"] = max(self.style.get("feature_fraction", 1), enough)
        categories = np.flatnonzero(rows.schema.is_category).tolist()
        train = lightgbm.Dataset(
            rows.matrix[~held_out], target[~held_out], categorical_feature=categories, params=params
        )
        if not held_out.any():
            return lightgbm.train(params, train, self.trees // 3, init_model=earlier)
        some = np.flatnonzero(held_out)[:STOPPING_ROWS]
        check = train.create_valid(rows.matrix[some], target[some], params=params)
        stop = lightgbm.early_stopping(PATIENCE, verbose=False, min_delta=1e-4)
        return lightgbm.train(
            params, train, self.trees, [check], init_model=earlier, callbacks=[stop]
        )

    def _from_template(self, rows: Table, target: Floats, held_out: Bools, earlier: Any) -> Any:
        from sklearn.base import clone

        model = clone(self.template)
        if "random_state" in model.get_params() or "catboost" in library_of(model):
            model.set_params(random_state=self.seed % 2**31)
        argument = "xgb_model" if "xgboost" in library_of(model) else "init_model"
        if earlier is not None and not library_of(model) & {"xgboost", "lightgbm", "catboost"}:
            raise InputError(f"A {type(model).__name__} cannot train on. Update with refit=True.")
        carry_on = {} if earlier is None else {argument: earlier}
        return model.fit(rows.matrix[~held_out], target[~held_out], **carry_on)


@dataclass(frozen=True, eq=False)
class Surrogate:
    """Output k is `stages[k] + centre[k] + scale[k] * models[k]`."""

    columns: Ints  # those that the trees see
    stages: Sequence[Stage] = ()
    models: Sequence[Any] = ()
    centre: Floats = field(default_factory=lambda: np.zeros(0))
    scale: Floats = field(default_factory=lambda: np.zeros(0))

    def game(
        self, players: Players, background: Floats | None, n_jobs: int, weights: Floats | None
    ) -> "SurrogateGame":
        """Against `background`, or path-dependent without one."""
        readings, games, stages = [], [], []
        seen = None if background is None else background.take(self.columns, axis=1)
        for fitted, centre, scale in zip(self.models, self.centre, self.scale, strict=True):
            form = read_final(fitted, "prediction", None)
            if (reading := form.trees) is None or form.terms or form.link:
                raise InputError("The surrogate is no plain sum of trees. Give a tree regressor.")
            trees = reading.ensemble
            trees = replace(trees, value=trees.value * scale, base=trees.base * scale + centre)
            encoded = None if seen is None else reading.encode(seen)
            readings.append(replace(reading, ensemble=trees))
            owners = players.of_column[self.columns[reading.player]]
            games.append(TreeGame(trees, owners, len(players), encoded, n_jobs, weights))
        if background is not None:
            stages = [StageGame.of(each, players, background, weights) for each in self.stages]
        return SurrogateGame(self.columns, readings, games, stages, len(players))


@dataclass(frozen=True, eq=False)
class SurrogateGame:
    """A surrogate's predictions and Shapley values, on a table's matrix."""

    columns: Ints
    readings: Sequence[Trees]
    games: Sequence[TreeGame]
    stages: Sequence[StageGame]
    n_players: int

    @property
    def base_values(self) -> Floats:
        """(outputs,)."""
        bases = np.concatenate([game.base_values for game in self.games])
        return bases + ([stage.base_value for stage in self.stages] or 0)

    def predict(self, matrix: Floats) -> Floats:
        """(rows, outputs)."""
        return np.column_stack([self.output(matrix, k) for k in range(len(self.games))])

    def output(self, matrix: Floats, k: int) -> Floats:
        trees = self.readings[k].ensemble.predict(self._encoded(matrix, k))[:, 0]
        return trees + (self.stages[k].stage.predict(matrix) if self.stages else 0)

    def values(self, matrix: Floats, targets: Ints) -> Floats:
        """(rows, players, targets), for the outputs that `targets` picks for each row."""
        values = np.empty((len(matrix), self.n_players, targets.shape[1]))
        for k in np.unique(targets):
            rows, places = np.nonzero(targets == k)
            own, only = matrix[rows], np.zeros((len(rows), 1), np.intp)
            trees = self.games[k].values(self._encoded(own, k), only)[..., 0]
            values[rows, :, places] = trees + (self.stages[k].values(own) if self.stages else 0)
        return values

    def _encoded(self, matrix: Floats, k: int) -> Floats:
        return self.readings[k].encode(matrix.take(self.columns, axis=1))
