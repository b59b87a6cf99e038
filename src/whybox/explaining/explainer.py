"""The entry points: `explain` for one table, `Explainer` for many."""

import copy
from collections.abc import Callable, Hashable, Iterable, Iterator, Sequence
from dataclasses import replace
from functools import partial
from typing import TYPE_CHECKING, Any

import numpy as np

from whybox.core.errors import InputError
from whybox.core.inputs import as_background, as_rows, has_form, records_in
from whybox.core.options import check_batch_size, check_output, check_seed, thread_count
from whybox.core.players import Groups
from whybox.explaining.engines import engine_of
from whybox.explaining.prepare import Choices
from whybox.explaining.progress import Progress, reporting
from whybox.explaining.runner import Runner
from whybox.explaining.setups import SetUps
from whybox.methods.protocol import Method, MethodSettings
from whybox.methods.registry import MethodName, method_of
from whybox.results.explanation import Explanation

if TYPE_CHECKING:
    from whybox.explaining.engines.parts import PartExplainer


def explain(
    model: Any,
    X: Any,
    background: Any = None,
    *,
    predictions: Any = None,
    background_weights: Any = None,
    method: MethodName | MethodSettings = "auto",
    output: str = "auto",
    target: Any = None,
    groups: Groups | None = None,
    categorical: Sequence[Hashable] = (),
    feature_names: Sequence[Hashable] | None = None,
    interactions: bool = False,
    seed: int = 0,
    n_jobs: int | None = None,
    batch_size: int | None = None,
    progress: Progress = None,
) -> Explanation:
    """Explain a model's predictions on `X`, or with `model=None` the logged `predictions` of `X`.

    `Explainer` describes the other arguments.

    Returns:
        The values of each row, with their errors and a flag.

    Examples:
        >>> import pandas as pd, whybox as wb
        >>> X = pd.DataFrame({"age": [20, 40], "debt": [0, 4]})
        >>> wb.explain(lambda rows: rows.age - 5 * rows.debt, X, background=X).to_frame()
            age  debt
        0 -10.0  10.0
        1  10.0 -10.0
    """
    # With no model yet, the explainer waits for the rows, and so is set up once, in their form.
    explainer = Explainer(
        None,
        method=method,
        output=output,
        target=target,
        groups=groups,
        categorical=categorical,
        feature_names=feature_names,
        interactions=interactions,
        seed=seed,
        n_jobs=n_jobs,
        batch_size=batch_size,
        progress=progress,
    )
    rows, weights = as_background(background, background_weights, X)
    explainer._setups = replace(explainer._setups, model=model, background=rows, weights=weights)
    return explainer(X, predictions)


class Explainer:
    """Explains any number of tables with one set-up. Picklable and thread-safe.

    A row gets the same answer whatever its batch, order, partition or thread count.

    Args:
        model: A fitted estimator, pipeline or booster, a function from a table to scores, or None
            to explain a log of predictions.
        background: The rows to compare with. All of them count. Only trees, which then use the
            path-dependent game, and a log, which is its own, can do without.
        background_weights: How much each row of the background counts: any numbers from 0.
        predictions: With no model, the logged scores or labels of the background, or the name of
            the column that holds them. If left out, the first call must bring a log.
        method: "auto", "additive", "tree", "inside", "kernel", "lime", "lpi", "mashap", or settings
            such as `Lime(n_samples=5000)`.
        output: The scale. "auto" is the model's own margin or log-odds where it has one, else its
            probability or prediction. Or "log_odds", "probability", "prediction".
        target: A class, or "all". By default the positive class of a binary model, and each row's
            predicted class of a multiclass one.
        groups: Names for sets of columns that each count as one feature.
        categorical: Columns of numbers that have no order.
        feature_names: For the columns of an array or a sparse matrix.
        interactions: Also give exact pairwise interaction values. Trees only.
        seed: Fixes every random choice.
        n_jobs: Threads for whybox's own work; all cores by default. The model keeps its own.
        batch_size: The most rows to send to the model at a time, as an endpoint may require.
        progress: True for a bar, False for none, or a function that is told each count of rows
            done. By default a run of over half a minute shows a bar in a terminal or notebook.

    Examples:
        >>> import pandas as pd, whybox as wb
        >>> background = pd.DataFrame({"age": [20, 40], "debt": [0, 4]})
        >>> explainer = wb.Explainer(lambda rows: rows.age - 5 * rows.debt, background)
        >>> explainer({"age": 41, "debt": 1}).values
        array([[11.,  5.]])
    """

    def __init__(
        self,
        model: Any,
        background: Any = None,
        *,
        predictions: Any = None,
        background_weights: Any = None,
        method: MethodName | MethodSettings = "auto",
        output: str = "auto",
        target: Any = None,
        groups: Groups | None = None,
        categorical: Sequence[Hashable] = (),
        feature_names: Sequence[Hashable] | None = None,
        interactions: bool = False,
        seed: int = 0,
        n_jobs: int | None = None,
        batch_size: int | None = None,
        progress: Progress = None,
    ) -> None:
        if background is None and predictions is not None:
            raise InputError("predictions belong to rows. Give those rows as the background.")
        check_output(output)
        check_seed(seed)
        check_batch_size(batch_size)
        settings = _with_interactions(method) if interactions else method_of(method)
        names = None if feature_names is None else list(feature_names)
        threads = thread_count(n_jobs)
        choices = Choices(
            settings, output, target, groups, categorical, names, int(seed), threads, batch_size
        )
        self._progress = progress
        rows, weights = as_background(background, background_weights)
        if predictions is not None:  # the table is the log, and so its own background
            self._setups = SetUps(choices, model, None, weights)
            self._setups.runner_for(rows, predictions)
        else:
            self._setups = SetUps(choices, model, rows, weights)
            if model is not None:
                self._setups.get_ready()

    def __call__(self, X: Any, predictions: Any = None) -> Explanation:
        """Explain a table, a list of records, or one row as a dict, a Series or a 1-D array.

        Returns:
            Its `Explanation`. A Dask or Spark DataFrame gives a lazy one with the saved file's
            columns, and any other lazy table gives an `ExplanationStream`.
        """
        setups = self._setups
        if setups.first is not None and predictions is None and not callable(self._progress):
            # An array is a form of its own to a model that does not know its columns' names.
            own_form = isinstance(X, np.ndarray) and X.ndim == 2 and not setups.first.by_name
            runner = setups.runner_for(X, None) if own_form else setups.first
            if (e := runner.serve(X)) is not None:
                return e
        setups.check_source(predictions, needed=False)
        if (engine := engine_of(X)) is not None:
            return engine(X, partial(self._for_parts, predictions=predictions))
        runner, rows = setups.runner_for(X, predictions), as_rows(X)
        if setups.model is not None:  # a log may well leave out what is missing
            runner.schema.check_keys(records_in(X))
        with reporting(self._progress, rows.shape[0], runner.record) as advance:
            return runner.explain(rows, predictions, advance, has_form(X))

    def stream(
        self,
        chunks: Iterable[Any],
        predictions: str | list[str] | None = None,
        *,
        client: Any = None,
        read: Callable[[Any], Any] | None = None,
        then: Callable[[Any, Explanation], Any] | None = None,
    ) -> Iterator[Any]:
        """Explain tables one after another, such as the chunks of a file too large for memory.

        Args:
            predictions: With a log, the name of the column that holds them, or a list of names.
            client: A Dask client, whose workers then do the work, `read` and `then` included.
            read: Turns an item of `chunks`, such as a path, into a table.
            then: Is given each item and its explanation, for example to write it.

        Returns:
            For each chunk in order, its explanation, or else what `then` returned.

        Examples:
            >>> import pandas as pd, whybox as wb
            >>> X = pd.DataFrame({"age": [20, 30, 40]})
            >>> explainer = wb.Explainer(lambda rows: 2 * rows.age, X)
            >>> [e.values.tolist() for e in explainer.stream([X[:1], X[1:]])]
            [[[-20.0]], [[0.0], [20.0]]]
        """
        work = partial(_explain_chunk, self, predictions, read, then)
        if client is None:
            return map(work, chunks)
        from whybox.explaining.engines.dask import on_cluster

        if self._setups.first is None:
            raise InputError("Workers must share one set-up. Call fit on some rows first.")
        quiet = copy.copy(self)
        quiet._progress, quiet._setups = False, self._setups.for_workers()
        return on_cluster(partial(_explain_chunk, quiet, predictions, read, then), chunks, client)

    @property
    def cells_a_row(self) -> int:
        """How many values one row's explanation has: a guide to the size of a chunk."""
        return self.runner.cells_a_row

    @property
    def runner(self) -> Runner:
        """The finished set-up."""
        if self._setups.first is None:
            raise InputError("This explainer has seen no rows yet. Give it a background first.")
        return self._setups.first

    def fit(
        self,
        X: Any,
        predictions: Any = None,
        background: Any = None,
        background_weights: Any = None,
    ) -> "Explainer":
        """Do now the set-up that a first call on `X` would do. `X` is never the background.

        Returns:
            This explainer.
        """
        setups = self._setups
        if setups.first is not None and not setups.guessed:
            raise InputError(
                "This explainer is set up already. For another background or log make a new "
                "Explainer, or teach a MASHAP one with update."
            )
        given = setups.background if background is None else background
        rows, weights = as_background(given, background_weights, X)
        weights = setups.weights if weights is None and background is None else weights
        self._setups = SetUps(setups.choices, setups.model, rows, weights)
        if engine_of(X) is None:
            self._setups.runner_for(X, predictions)
        else:
            self(X, predictions)  # lazy: it reads only the rows that the set-up needs
        return self

    def update(self, X: Any, predictions: Any = None, *, refit: bool = False) -> "Explainer":
        """Teach a MASHAP explainer's surrogate the rows `X` too.

        It goes on training the surrogate, or with `refit` trains one on the old and new rows.

        Returns:
            A new explainer. This one stays as it is.
        """
        updated = copy.copy(self)
        updated._setups = self._setups.updated(self.runner, X, predictions, refit)
        return updated

    def _for_parts(self, sample: Any, predictions: Any) -> "PartExplainer":
        from whybox.explaining.engines.parts import PartExplainer

        if not isinstance(predictions, str | None):
            raise InputError("For a lazy table, predictions must name a column. Add them to it.")
        if self._setups.model is None and self._setups.first is None:
            raise InputError(
                "A surrogate learns from a log that fits in memory. Give one, such as a random "
                "sample, as in Explainer(None, sample, predictions='score'), and call that."
            )
        return PartExplainer.of(self._setups.runner_for(sample, predictions), sample, predictions)


def _explain_chunk(explainer: Explainer, predictions: Any, read: Any, then: Any, item: Any) -> Any:
    rows = item if read is None else read(item)
    if isinstance(predictions, list):
        rows, predictions = rows.drop(columns=predictions), rows[predictions]
    e = explainer(rows, predictions)
    return e if then is None else then(item, e)


def _with_interactions(method: Any) -> Method:
    from whybox.methods.tree import TreeShap

    if not isinstance(method_of(method), TreeShap | None):
        raise InputError("Only the tree method gives interactions. Use method='tree'.")
    return TreeShap(interactions=True)
