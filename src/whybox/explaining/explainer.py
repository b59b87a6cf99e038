"""The entry points: `explain` for one table, `Explainer` for many."""

import copy
import os
from collections.abc import Callable, Hashable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace
from threading import Lock
from typing import Any

from whybox.core.containers import library_of, to_pandas
from whybox.core.errors import InputError
from whybox.core.log import split_log
from whybox.core.options import check_jobs
from whybox.core.players import Groups
from whybox.explaining.prepare import Setup
from whybox.explaining.runner import Runner
from whybox.methods.protocol import Method
from whybox.methods.registry import method_of
from whybox.results.explanation import Explanation

Progress = bool | Callable[[int], object]


def explain(
    model: Any,
    X: Any,
    background: Any = None,
    *,
    predictions: Any = None,
    method: str | Method = "auto",
    output: str = "auto",
    target: Any = None,
    groups: Groups | None = None,
    categorical: Sequence[Hashable] = (),
    interactions: bool = False,
    seed: int = 0,
    n_jobs: int | None = None,
    progress: Progress = False,
) -> Explanation:
    """Explain a model's predictions on `X`, or with `model=None` the logged `predictions` of `X`.

    `Explainer` describes the other arguments.
    """
    explainer = Explainer(
        model,
        method=method,
        output=output,
        target=target,
        groups=groups,
        categorical=categorical,
        interactions=interactions,
        seed=seed,
        n_jobs=n_jobs,
        progress=progress,
    )
    if background is not None:
        explainer.fit(background if "dask" in library_of(X) else X, predictions, background)
    return explainer(X, predictions)


class Explainer:
    """Explains any number of tables with one set-up. Picklable and thread-safe.

    A row gets the same answer whatever its batch, order, partition or thread count.

    Args:
        model: A fitted estimator, pipeline or booster, a function from a table to scores, or None
            to explain a log of predictions.
        background: The rows to compare with. All of them count. Without any, trees use the
            path-dependent game, and the other methods keep the first table that they explain.
        predictions: With no model, the logged scores or labels of the background, or the name of
            the column that holds them. If left out, the first call must bring a log.
        method: "auto", "additive", "tree", "kernel", "lime", "lpi", "mashap", or settings such as
            `Lime(n_samples=5000)`.
        output: The scale. "auto" is the model's own margin or log-odds where it has one, else its
            probability or prediction. Or "log_odds", "probability", "prediction".
        target: A class, or "all". By default the positive class of a binary model, and each row's
            predicted class of a multiclass one.
        groups: Names for sets of columns that each count as one feature.
        categorical: Columns of numbers that have no order.
        interactions: Also give exact pairwise interaction values. Trees only.
        seed: Fixes every random choice.
        n_jobs: Threads for whybox's own work; all cores by default. The model keeps its own.
        progress: True for a bar, or a function that is told each count of rows done.
    """

    def __init__(
        self,
        model: Any,
        background: Any = None,
        *,
        predictions: Any = None,
        method: str | Method = "auto",
        output: str = "auto",
        target: Any = None,
        groups: Groups | None = None,
        categorical: Sequence[Hashable] = (),
        interactions: bool = False,
        seed: int = 0,
        n_jobs: int | None = None,
        progress: Progress = False,
    ) -> None:
        if background is None and predictions is not None:
            raise InputError("predictions belong to rows. Give those rows as the background.")
        settings = _with_interactions(method) if interactions else method_of(method)
        self._setup = Setup(
            model, settings, output, target, groups, categorical, seed, _thread_count(n_jobs)
        )
        self._progress = progress
        self._lock = Lock()
        self._runner: Runner | None = None
        self._background: Any = background  # held only until the set-up is done
        if background is not None and (model is not None or predictions is not None):
            self.fit(background, predictions)

    def __call__(self, X: Any, predictions: Any = None) -> Any:
        """The `Explanation` of `X`; for a Dask DataFrame, a lazy frame of the file's columns."""
        self._setup.check_source(predictions, needed=False)
        if "dask" in library_of(X):
            from whybox.explaining.engines.dask import explain_lazily, first_row

            runner = self._runner or self._fit_without_background(first_row(X))
            return explain_lazily(runner, X, predictions)
        runner = self.fit(X, predictions).runner
        with _reporting(self._progress, X) as advance:
            return runner.explain(X, predictions, advance)

    @property
    def runner(self) -> Runner:
        """The finished set-up."""
        if self._runner is None:
            raise InputError("This explainer has seen no rows yet. Give it a background first.")
        return self._runner

    def fit(self, X: Any, predictions: Any = None, background: Any = None) -> "Explainer":
        """Do now the set-up that a first call on `X` would do, unless it is done already."""
        with self._lock:
            if self._runner is None:
                background = self._background if background is None else background
                self._runner = self._setup.run(X, predictions, background)
                self._background = None
        return self

    def update(self, X: Any, predictions: Any = None, *, refit: bool = False) -> "Explainer":
        """A new MASHAP explainer whose surrogate has also learnt from `X`.

        It goes on training the surrogate, or with `refit` trains one on the old and new rows.
        """
        runner = self.runner
        if not hasattr(runner.fitted, "update"):
            raise InputError("Only a 'mashap' explainer can be updated. Make a new Explainer.")
        self._setup.check_source(predictions, needed=True)
        X, predictions = split_log(X, predictions)
        rows = runner.schema.encode(X)
        scores = runner.logged_scores(predictions, len(rows))
        fitted, calls = runner.fitted.update(rows, scores, refit)
        setup = {"setup_model_rows": runner.settings["setup_model_rows"] + calls}
        updated = copy.copy(self)
        updated._runner = replace(
            runner, schema=rows.schema, fitted=fitted, settings={**runner.settings, **setup}
        )
        return updated

    def __getstate__(self) -> dict[str, Any]:
        return {name: value for name, value in vars(self).items() if name != "_lock"}

    def __setstate__(self, state: dict[str, Any]) -> None:
        vars(self).update(state, _lock=Lock())

    def _fit_without_background(self, sample: Any) -> Runner:
        if self._setup.model is not None:
            runner = self._setup.run(sample, None, None)
            if runner.settings["background_rows"] is None:
                return runner
        raise InputError(
            "A Dask frame cannot be its own background. Give the Explainer one that fits in "
            "memory, such as X.sample(frac=0.01).compute()."
        )


def _with_interactions(method: Any) -> Method:
    from whybox.methods.tree import TreeShap

    if not isinstance(method_of(method), TreeShap | None):
        raise InputError("Only the tree method gives interactions. Use method='tree'.")
    return TreeShap(interactions=True)


def _thread_count(n_jobs: int | None) -> int:
    check_jobs(n_jobs)
    if n_jobs is not None and n_jobs != -1:
        return int(n_jobs)
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


@contextmanager
def _reporting(progress: Progress, X: Any) -> Iterator[Callable[[int], object] | None]:
    if progress is not True:
        yield progress or None
        return
    from rich.console import Console
    from rich.progress import Progress as Bar

    with Bar(console=Console(stderr=True), transient=True) as bar:
        task = bar.add_task("Explaining", total=len(to_pandas(X)))
        yield lambda rows: bar.advance(task, rows)
