"""Shapley values of a link of trees and terms, with standard errors and almost no model calls."""

from collections.abc import Mapping
from dataclasses import dataclass
from numbers import Integral, Real
from typing import TYPE_CHECKING, Any, ClassVar

import numpy as np

from whybox.core.errors import InputError
from whybox.methods.protocol import (
    SHAPLEY_MEANING,
    SHAPLEY_POWER,
    Attribution,
    Problem,
    Scored,
    Unscored,
)
from whybox.models.form import refusal
from whybox.results.record import Declaration

if TYPE_CHECKING:
    from whybox.methods.inside.sampler import OrderSampler

TOLERANCE = 0.04
LEAST_ORDERS, MOST_ORDERS = 512, 32_768  # the most is for the default tolerance
MOST_MIXING = 8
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

    Examples:
        >>> InsideShap(tolerance=0.01).name
        'inside'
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

    def __post_init__(self) -> None:
        orders, tolerance = self.orders, self.tolerance
        if orders is not None and not (isinstance(orders, Integral) and orders >= LEAST_ORDERS):
            raise InputError(f"orders={orders!r} cannot be used. Give {LEAST_ORDERS} or more.")
        if tolerance is not None and not (isinstance(tolerance, Real) and 0 < tolerance < 1):
            raise InputError(
                f"tolerance={tolerance!r} cannot be used. Give a share between 0 and 1, as in 0.02."
            )

    def fit(self, problem: Problem) -> Any:
        form = problem.form
        # numba is slow to import, and a refusal needs none.
        from whybox.methods.inside.exact import Enumeration
        from whybox.methods.inside.sampler import OrderSampler
        from whybox.methods.inside.walker import mixing_players, playing_players
        from whybox.methods.replica import Replica

        if (mixing := mixing_players(form).sum()) > MOST_MIXING:
            raise refusal(
                f"The model combines {mixing} of its features into columns of its own",
                "Join those that it combines with groups=",
                depth=2,
            )
        replica = Replica(form, problem)
        if not self.orders and (exact := Enumeration.of(problem, replica, playing_players(form))):
            return exact
        sampler = OrderSampler(problem, replica, replica.background(problem))
        tolerance = self.tolerance or TOLERANCE
        # The cost of a tolerance goes with its inverse square, and so does the cap.
        most = self.orders or MOST_ORDERS * min(max(TOLERANCE / tolerance, 1), 10) ** 2
        effort = int(most), 0.0 if self.orders and not self.tolerance else tolerance
        cells = max(replica.width, len(problem.players) * form.n_margins)
        rows = max(1, min(BATCH_ROWS, BATCH_CELLS // cells))
        return FittedInside(sampler, effort, rows, {"tolerance": tolerance})


@dataclass(frozen=True, eq=False)
class FittedInside:
    sampler: "OrderSampler"
    effort: tuple[int, float]
    batch_rows: int
    diagnostics: Mapping[str, float]
    exact: bool = False

    def explain_unscored(self, batch: Unscored) -> Scored:
        from whybox.methods.inside.sampler import relative_errors

        sampler, replica = self.sampler, self.sampler.walker.replica
        rows, predictions, targets = replica.score(batch)
        base_values = sampler.base_values[targets]
        *played, spent = sampler.estimate(
            rows, targets, predictions - base_values, self.effort, batch.stop
        )
        values, std_errors = found = np.zeros(
            (2, len(spent), replica.form.n_inputs, len(targets.T))
        )
        found[:, :, sampler.walker.playing] = np.swapaxes(played, 2, 3)
        errors = relative_errors(values, std_errors)
        doubts = np.where(errors <= self.diagnostics["tolerance"], "", DOUBT).astype(object)
        figures = {"estimated_error": errors, "orders": spent.astype(float)}
        attribution = Attribution(values, base_values, std_errors, doubts, figures)
        return Scored(attribution, predictions, targets)
