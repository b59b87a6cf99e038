"""The result of every method."""

# mypy takes the descriptor of `data` for a default value.
# mypy: disable-error-code="misc"

from collections import Counter
from collections.abc import Hashable, Iterable, Mapping
from dataclasses import dataclass, field, replace
from os import PathLike
from typing import TYPE_CHECKING, Any, Literal, overload

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from whybox.core.arrays import Bools, Floats, zeros_view
from whybox.core.errors import InputError
from whybox.core.outputs import output_in_words
from whybox.results.record import Record
from whybox.results.rows import RowsField, held_table

if TYPE_CHECKING:
    import shap
    from matplotlib.axes import Axes

ARRAYS = ("values", "base_values", "predictions", "std_errors", "doubts", "targets", "interactions")


@dataclass(frozen=True, eq=False, repr=False)
class Explanation:
    """Attributions for a table of rows, with what is known of their error.

    With `target="all"`, `values`, `std_errors`, `interactions`, `base_values` and `predictions`
    have a last axis for the classes, and `targets` names that axis.
    """

    values: Floats  # (rows, features)
    base_values: Floats  # (rows,)
    predictions: Floats  # (rows,), on the scale `output`
    std_errors: Floats | None  # like `values`: zero where exact, None where they cannot be known
    doubts: np.ndarray  # (rows,) of text: why a row is not reliable, or ""
    feature_names: list[str]
    data: RowsField = RowsField()  # noqa: RUF009 (the rows explained, read as a frame)
    output: str
    targets: np.ndarray | None  # (rows,): the class explained; None for a regressor
    model_rows: int  # rows sent to the model, set-up included
    record: Record  # how it was made
    diagnostics: Mapping[str, float] = field(default_factory=dict)
    row_diagnostics: Mapping[str, Floats] = field(default_factory=dict)  # each (rows,)
    interactions: Floats | None = None  # (rows, features, features)

    def __post_init__(self) -> None:
        held = self.__dict__
        for name in ARRAYS:
            if held[name] is not None and held[name].flags.writeable:
                held[name] = held[name].view()
                held[name].setflags(write=False)

    @property
    def method(self) -> str:
        return self.record.method

    @property
    def settings(self) -> dict[str, Any]:
        """The `record` as a dictionary."""
        return self.record.to_dict()

    @property
    def reliable(self) -> Bools:
        """One flag a row, by the method's own rule. `doubts` gives the reason for each False."""
        return self.doubts == ""

    @property
    def index(self) -> pd.Index:
        return self.data.index if held_table(self) is None else pd.RangeIndex(len(self))

    def __len__(self) -> int:
        return len(self.values)

    def __getitem__(self, which: int | slice | ArrayLike) -> "Explanation":
        """Some rows, by position, slice or mask. A pandas mask is matched by its index."""
        if isinstance(which, pd.Series) and pd.api.types.infer_dtype(which) == "boolean":
            which = aligned(which, self.index).to_numpy(bool, na_value=False)
        rows = np.arange(len(self))[which] if isinstance(which, slice) else np.atleast_1d(which)
        if isinstance(which, tuple) or (rows.size and rows.dtype.kind not in "biu"):
            raise InputError("Choose rows by position or by a mask, such as e.index.isin(ids).")
        rows = np.arange(len(self))[rows if rows.size else slice(0)]
        whole = self.arrays_by_row()
        exact = self.record.exact and whole.pop("std_errors", None) is not None
        arrays: dict[str, Any] = {name: array[rows] for name, array in whole.items()}
        if exact:
            arrays["std_errors"] = zeros_view(arrays["values"].shape)
        extras = {name: array[rows] for name, array in self.row_diagnostics.items()}
        return replace(self, data=self.data.iloc[rows], row_diagnostics=extras, **arrays)

    @overload
    def importance(self, by: None = None, *, intervals: Literal[False] = False) -> pd.Series: ...
    @overload
    def importance(self, by: ArrayLike | None = None, *, intervals: bool = ...) -> pd.DataFrame: ...
    def importance(
        self, by: ArrayLike | None = None, *, intervals: bool = False
    ) -> pd.Series | pd.DataFrame:
        """Each feature's mean absolute value, largest first.

        Args:
            by: Segments: a column's name, or a label for each row. A Series goes by its index.
            intervals: Add 95% intervals, for the rows as a sample from a larger population.

        Returns:
            A Series, or with `by` a frame with a column for each segment. With `intervals`, a frame
            with the columns importance, low, high and rows, by feature or by segment and feature.

        Examples:
            >>> import whybox as wb
            >>> e = wb.explain(lambda X: 2 * X[:, 0], [[1], [-3]], [[0]])
            >>> e.importance(by=["new", "old"]).round(6).to_dict()
            {'new': {'x0': 2.0}, 'old': {'x0': 6.0}}
        """
        from whybox.report.summaries import importance

        return importance(self, by, intervals)

    def strongest_interactions(self, k: int = 10) -> pd.DataFrame:
        """The `k` pairs of features that act together most. It needs `interactions=True`.

        Returns:
            By pair, the column strength: the mean size of what the two add to their own effects.

        Examples:
            >>> import whybox as wb
            >>> from sklearn.tree import DecisionTreeRegressor
            >>> X = [[0, 0], [0, 1], [1, 0], [1, 1]]
            >>> both = DecisionTreeRegressor().fit(X, [0, 0, 0, 4])
            >>> wb.explain(both, X, interactions=True).strongest_interactions().round(6).to_dict()
            {'strength': {('x0', 'x1'): 1.0}}
        """
        from whybox.report.summaries import strongest_interactions

        return strongest_interactions(self, k)

    def minus(self, other: "Explanation") -> "Explanation":
        """Why this model and an `other` score the same rows differently.

        Returns:
            The explanation of this score minus the other's. Both need one scale and background.

        Examples:
            >>> import whybox as wb
            >>> new = wb.explain(lambda X: 5 * X[:, 0] + X[:, 1], [[1, 1]], [[0, 0]])
            >>> old = wb.explain(lambda X: 2 * X[:, 0] + X[:, 1], [[1, 1]], [[0, 0]])
            >>> new.minus(old).importance().round(6).to_dict()
            {'x0': 3.0, 'x1': 0.0}
        """
        from whybox.report.difference import difference

        return difference(self, other)

    def to_frame(self) -> pd.DataFrame:
        """The values, with the data's index.

        Returns:
            A column for each feature or, with all classes, for each (feature, class).

        Examples:
            >>> import whybox as wb
            >>> wb.explain(lambda X: 2 * X[:, 0], [[3]], [[0]]).to_frame().round(6).to_dict()
            {'x0': {0: 6.0}}
        """
        columns = pd.Index(self.feature_names)
        if self.values.ndim == 3:
            columns = pd.MultiIndex.from_product([columns, self.targets])
        values = self.values.reshape(len(self), len(columns))
        return pd.DataFrame(values, self.index, columns, copy=True)

    def save(self, path: str | PathLike[str]) -> None:
        """Write one Parquet file that `whybox.load` reads back.

        Examples:
            >>> import whybox as wb
            >>> wb.explain(lambda X: 2 * X[:, 0], [[3]], [[0]]).save("why.parquet")
            >>> wb.load("why.parquet").predictions.tolist()
            [6.0]
        """
        from whybox.results.storage import saving

        with saving(path) as write:
            write(self)

    def reasons(
        self,
        k: int = 4,
        *,
        adverse: Hashable = None,
        reference: str | None = None,
        wording: "Mapping[Any, Any] | pd.DataFrame | str | PathLike[str] | None" = None,
        points: float | None = None,
        floor: float = 0.0,
        forbidden: Iterable[str] = (),
        long: bool = False,
    ) -> pd.DataFrame:
        """Up to `k` factors that moved each row towards the adverse outcome, in words.

        Args:
            adverse: Required. The adverse class, or whether a "higher" or a "lower" output is.
            reference: What the text calls the background.
            wording: Your own `{feature: (code, sentence)}`, or a frame or CSV file with the columns
                feature, code and text. Features that share a code count as one reason. A third
                item, or a column missing, is the sentence for rows that lack the value.
            points: Give effects in scorecard points, of which this many double the odds.
            floor: The least effect that is listed.
            forbidden: Features that must not decide a case. They are listed like any other, and
                the columns review and review_for mark those rows.
            long: Give one line a reason, with its rank, in place of one line a row.

        Returns:
            The columns reason_1, feature_1, effect_1, unsure_1 and, with a wording, code_1; then
            the same for each further rank, missing after a row's last. A rank is unsure if its
            effect cannot be told from another, or if the row is not reliable.

        Examples:
            >>> import whybox as wb
            >>> e = wb.explain(lambda X: 2 * X[:, 0] - X[:, 1], [[3, 1]], [[0, 0]])
            >>> e.reasons(1, adverse="higher", reference="a new customer")["reason_1"][0]
            'x0 = 3 raises the prediction by 6 against a new customer'
        """
        from whybox.report.reasons import Reasons

        return Reasons(self, k, adverse, reference, wording, points, floor, forbidden).frame(long)

    def to_records(self, reasons: int | None = None, **options: Any) -> list[dict[str, Any]]:
        """The result as plain JSON, with that many `reasons`, whose `options` it takes.

        Returns:
            For each row its id, output, target, prediction, base_value, values, reliable and doubt.
            Sampled values come with std_errors.

        Examples:
            >>> import whybox as wb
            >>> e = wb.explain(lambda X: 2 * X[:, 0] - X[:, 1], [[3, 1]], [[0, 0]])
            >>> [each["feature"] for each in e.to_records(4, adverse="lower")[0]["reasons"]]
            ['x1']
        """
        from whybox.report.records import to_records

        return to_records(self, reasons, options)

    def plot(
        self,
        kind: Literal[
            "auto", "waterfall", "bar", "beeswarm", "dependence", "interactions"
        ] = "auto",
        *,
        row: int | None = None,
        feature: str | None = None,
        target: Hashable = None,
        adverse: Hashable = None,
        max_features: int = 12,
        ax: "Axes | None" = None,
    ) -> "Axes":
        """Draw a row's "waterfall", a "bar", a "beeswarm", a "dependence" or the "interactions".

        "auto" follows `row` (a position) or `feature` if one is given, and is else a beeswarm.
        Of all classes, `target` picks one; by default each row shows its predicted class.
        A waterfall is orange where the score rises, or where it moves towards `adverse`.

        Returns:
            The Matplotlib axes.

        Examples:
            >>> import whybox as wb
            >>> wb.explain(lambda X: 2 * X[:, 0], [[3]], [[0]]).plot(row=0).get_title("left")
            'Row 0: score 6, from a baseline of 0'
        """
        from whybox.report.plots import plot

        return plot(self, kind, row, feature, target, adverse, max_features, ax)

    def report(
        self,
        path: str | PathLike[str],
        *,
        adverse: Hashable = None,
        rows: Iterable[Hashable] | None = None,
        source: str | PathLike[str] | None = None,
    ) -> None:
        """Write one self-contained HTML page.

        Args:
            adverse: As for `reasons`. Effects are then shown as for or against each case.
            rows: The ids of the rows that the page holds; by default all of up to 100,000. Its
                findings always count every row.
            source: What to call the data, such as its file's name.

        Examples:
            >>> import whybox as wb
            >>> e = wb.explain(lambda X: 2 * X[:, 0], [[3], [1]], [[0]])
            >>> e.report("report.html", adverse="higher", source="loans.csv")
        """
        from whybox.report.html import write_report

        write_report([self], path, adverse=adverse, rows=rows, source=source)

    def to_shap(self) -> "shap.Explanation":
        """These values for shap's own plots.

        Returns:
            The values, base values and data. Standard errors and flags are left behind.

        Examples:
            >>> import whybox as wb
            >>> wb.explain(lambda X: 2 * X[:, 0], [[3]], [[0]]).to_shap().feature_names
            ['x0']
        """
        from whybox.report.to_shap import to_shap

        return to_shap(self)

    def __repr__(self) -> str:
        top = ", ".join(f"{name!r} {size:.3g}" for name, size in self.importance()[:5].items())
        doubts = Counter(self.doubts[~self.reliable])
        lines = [
            f"Explanation of {len(self):,} rows by {len(self.feature_names)} features",
            f"  method: {self.method}; output: {self.describe_output()}",
            f"  compared with: {self.record.compared_with}",
            f"  reliable: {self.reliable.sum():,} of {len(self):,} rows",
            *(f"  flagged: {doubt}" for doubt, _ in doubts.most_common(3)),
            f"  largest mean |value|: {top}",
            *(f"  {name}: {value:.3g}" for name, value in self.diagnostics.items()),
            *(f"  note: {note}" for note in self.record.notes),
        ]
        return "\n".join(lines)

    def _repr_html_(self) -> str:
        from whybox.report.html import notebook_html

        return notebook_html(self)

    def describe_output(self) -> str:
        """The scale and the class, in words."""
        every = self.values.ndim == 3
        words = output_in_words(self.output, None if every else self.targets, self.record.against)
        words += " of every class" * every
        if clip := self.record.probability_clip:
            words += f", with probabilities clipped at {clip:g}"
        return words

    def arrays_by_row(self) -> dict[str, np.ndarray]:
        arrays = {name: array for name in ARRAYS if (array := getattr(self, name)) is not None}
        if self.values.ndim == 3:
            arrays.pop("targets", None)
        return arrays


def aligned(series: pd.Series, index: pd.Index) -> pd.Series:
    """A Series in the order of some rows, by its index."""
    if series.index.equals(index):
        return series
    if not (series.index.is_unique and index.isin(series.index).all()):
        raise InputError(
            "The Series' index does not name these rows. To go by position, pass its .to_numpy()."
        )
    return series.loc[index]
