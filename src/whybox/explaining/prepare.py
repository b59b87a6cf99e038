"""From the caller's options and first rows to a fitted method."""

from collections.abc import Hashable, Sequence
from dataclasses import dataclass
from typing import Any

from whybox.core.containers import has_names
from whybox.core.errors import InputError
from whybox.core.log import Log, log_outputs, log_scores, split_log
from whybox.core.options import check_output, check_seed
from whybox.core.outputs import CLIP
from whybox.core.players import Groups, Players
from whybox.core.table import Table
from whybox.core.version import VERSION
from whybox.explaining.runner import Runner
from whybox.methods.protocol import Fitted, Method, Problem
from whybox.methods.registry import fit_best
from whybox.models.adapter import Model, input_names

NEED_NO_BACKGROUND = ("tree", "ground_truth")
ALONE = "the only row given became the background; give a background to compare it with"


@dataclass(frozen=True, eq=False)
class Setup:
    """The options of an `Explainer`. `method` is None for "auto"."""

    model: Any
    method: Method | None
    output: str
    target: Any
    groups: Groups | None
    categorical: Sequence[Hashable]
    seed: int
    n_jobs: int

    def __post_init__(self) -> None:
        check_output(self.output)
        check_seed(self.seed)

    def check_source(self, predictions: Any, needed: bool) -> None:
        if self.model is not None and predictions is not None:
            raise InputError("Both a model and predictions were given. Give one of them.")
        if needed and self.model is None and predictions is None:
            raise InputError("There is neither a model nor predictions. Give one of them.")

    def run(self, data: Any, predictions: Any, background: Any) -> Runner:
        """Fit on `data`: the background itself, a log, or the first rows to explain."""
        self.check_source(predictions, needed=True)
        problem, labels = self._problem(data, predictions, background)
        outputs = problem.outputs
        if self.target is not None and not outputs.wants_all(self.target):
            outputs.position(self.target)  # refuse an unknown class before any long work
        method, fitted = (
            (self.method, self.method.fit(problem)) if self.method else fit_best(problem)
        )
        model = None if self.model is None else problem.model
        schema, settings = problem.background.schema, self._record(problem, method, fitted)
        alone = not problem.has_background and settings["background_rows"] == 1
        doubt = ALONE if alone else ""
        return Runner(
            model, labels, outputs, schema, problem.players, self.target, fitted, settings, doubt
        )

    def _problem(self, data: Any, predictions: Any, background: Any) -> tuple[Problem, bool]:
        """The problem, and whether it has a log of labels."""
        given = background is not None
        other = background if background is not data else None
        source: Model | Log
        if self.model is None:
            rows, predictions = split_log(data, predictions)
            table = Table.of(rows, None, self.categorical)
            outputs, labels = log_outputs(predictions, self.output)
            source = Log(table, log_scores(predictions, len(table), outputs, labels))
            if other is not None:
                table = table.schema.encode(other, "The background")
        else:
            names = input_names(self.model)
            if other is not None and has_names(data) and not has_names(other):
                like = Table.of(data[:1], names).schema
                background = like.container.wrap(like.align(other, "The background"))
            rows, role = (background, "The background") if given else (data, "The data")
            table = Table.of(rows, names, self.categorical, role)
            source = Model.of(self.model, table, self.output)
            outputs, labels = source.outputs, False
        players, first = Players.of(table.schema, self.groups), None if other is None else data
        problem = Problem(
            source, outputs, table, given, players, int(self.seed), self.n_jobs, first
        )
        return problem, labels

    def _record(self, problem: Problem, method: Method, fitted: Fitted) -> dict[str, Any]:
        """What is needed to repeat an explanation, as JSON can hold it."""
        model = None if self.model is None else problem.model
        uses_background = problem.has_background or method.name not in NEED_NO_BACKGROUND
        return {
            "version": VERSION,
            "method": method.name,
            "options": _options(method),
            "model": None if model is None else type(model.final).__name__,
            "target": None if self.target is None else str(self.target),
            "groups": _groups(problem.players, problem.background.schema.names),
            "categorical": [str(name) for name in self.categorical],
            "background_rows": len(problem.background) if uses_background else None,
            "seed": problem.seed,
            "exact": fitted.exact,
            "probability_clip": CLIP if problem.outputs.clipped else None,
            "setup_model_rows": 0 if model is None else model.probed + problem.score.rows,
        }


def _options(method: Method) -> dict[str, Any]:
    return {
        name: value if isinstance(value, bool | int | float | str | None) else repr(value)
        for name, value in vars(method).items()
    }


def _groups(players: Players, columns: list[str]) -> dict[str, list[str]]:
    members: dict[str, list[str]] = {}
    for column, player in zip(columns, players.of_column, strict=True):
        members.setdefault(players.names[player], []).append(column)
    return {name: group for name, group in members.items() if group != [name]}
