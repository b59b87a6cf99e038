"""Shapley values of a link of trees and terms, with standard errors and almost no model calls."""

from collections.abc import Mapping
from dataclasses import dataclass
from numbers import Integral
from typing import TYPE_CHECKING, ClassVar

import numpy as np

from whybox.core.errors import InputError
from whybox.methods.protocol import (
    SHAPLEY_MEANING,
    SHAPLEY_POWER,
    Attribution,
    Fitted,
    Problem,
    Scored,
    Unscored,
)
from whybox.models.form import Form, refusal
from whybox.models.probing import MOST_MIXED
from whybox.results.record import Declaration
from whybox.shapley.ranks import (
    TOLERANCE,
    UNSETTLED,
    cap_factor,
    check_settle,
    check_tolerance,
    estimated_error,
    rank_excess,
)

if TYPE_CHECKING:
    from whybox.methods.inside.sampler import OrderSampler

LEAST_ORDERS, MOST_ORDERS = 512, 32_768  # the most is for the default tolerance
BATCH_ROWS, BATCH_CELLS = 2048, 2**21
DOUBT = "The estimated error is above the tolerance. Raise orders."


@dataclass(frozen=True)
class InsideShap:
    """Shapley values of a function of a model's trees and terms, such as a booster's probability.

    The game is `KernelShap`'s. Features join a background row in random orders, and one walk of the
    trees gives the score at every step. A row is reliable when its estimated error,
    ‖std_errors‖ / ‖values‖, is at most the tolerance. With few features and a small background,
    the values are exact.

    Args:
        orders: The most orders of the features for each row. Given alone, they are spent.
        tolerance: Stop sampling at this estimated error. 0.04 by default.
        settle: Also sample until the order of this many leading features is certain.

    Examples:
        >>> import whybox as wb
        >>> from sklearn.linear_model import LogisticRegression
        >>> X, method = [[0, 0], [0, 1], [1, 0], [1, 1]], wb.InsideShap(tolerance=0.01)
        >>> model = LogisticRegression().fit(X, [0, 0, 0, 1])
        >>> wb.explain(model, X[3:], X, output="probability", method=method).values.round(2)
        array([[0.04, 0.04]])
    """

    name: ClassVar[str] = "inside"
    declaration: ClassVar[Declaration] = Declaration(
        "Shapley values, sampled inside the model's own trees and terms",
        SHAPLEY_MEANING,
        "shapley",
        adds_up=True,
        takes_weights=True,
        translucency="reads the model's trees and terms",
        portability="functions of tree ensembles and additive models",
        expressive_power=SHAPLEY_POWER,
    )
    orders: int | None = None
    tolerance: float | None = None
    settle: int | None = None

    def __post_init__(self) -> None:
        check_settle(self.settle)
        orders = self.orders
        if orders is not None and not (isinstance(orders, Integral) and orders >= LEAST_ORDERS):
            raise InputError(f"orders={orders!r} cannot be used. Give {LEAST_ORDERS} or more.")
        check_tolerance(self.tolerance)

    def fit(self, problem: Problem) -> Fitted:
        form = problem.form
        # numba is slow to import, and a refusal needs none.
        from whybox.methods.inside.exact import Enumeration
        from whybox.methods.inside.sampler import Goal, OrderSampler
        from whybox.methods.inside.walker import mixing_players, playing_players
        from whybox.methods.replica import Replica

        replica = Replica(form, problem)
        if not self.orders and (exact := Enumeration.of(problem, replica, playing_players(form))):
            return exact
        _refuse_if_slower(form, int(mixing_players(form).sum()))
        tolerance = self.tolerance or TOLERANCE
        most = MOST_ORDERS * cap_factor(tolerance, self.settle)
        is_spent = self.orders and not (self.tolerance or self.settle)
        goal = Goal(int(self.orders or most), 0.0 if is_spent else tolerance, self.settle)
        sampler = OrderSampler(problem, replica, replica.background(problem), goal)
        cells = max(replica.width, len(problem.players) * form.n_margins)
        rows = max(1, min(BATCH_ROWS, BATCH_CELLS // cells))
        return FittedInside(sampler, rows, {"tolerance": tolerance})


def _refuse_if_slower(form: Form, mixing: int) -> None:
    """Each feature that enters a mixed column costs a walk, and an encoding of every mixed row."""
    if form.trees and form.trees.credited is not None and (form.trees.player < 0).any():
        remedy = "Train with max_ctr_complexity=1 for exact values, or give no background"
    elif mixing > MOST_MIXED:
        remedy = "Join those that it combines with groups="
    else:
        return
    raise refusal(f"The model combines {mixing} features into columns of its own", remedy, depth=2)


@dataclass(frozen=True, eq=False)
class FittedInside:
    sampler: "OrderSampler"
    batch_rows: int
    diagnostics: Mapping[str, float]
    exact: bool = False

    def explain_unscored(self, batch: Unscored) -> Scored:
        sampler, replica = self.sampler, self.sampler.walker.replica
        rows, predictions, targets = replica.score(batch)
        base_values = sampler.base_values[targets]
        *played, spent = sampler.estimate(rows, targets, predictions - base_values, batch.stop)
        found = np.zeros((2, len(targets), replica.form.n_inputs, targets.shape[1]))
        found[:, :, sampler.walker.playing] = np.swapaxes(played, 2, 3)
        values, std_errors = found
        errors = estimated_error(values, std_errors)
        doubts = np.full(len(errors), "", object)
        if ranks := sampler.goal.settle:
            doubts[rank_excess(values, std_errors, ranks) > 1] = UNSETTLED
        doubts[~(errors <= self.diagnostics["tolerance"])] = DOUBT
        figures = {"estimated_error": errors, "orders": spent.astype(float)}
        attribution = Attribution(values, base_values, std_errors, doubts, figures)
        return Scored(attribution, predictions, targets)
