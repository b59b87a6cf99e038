"""What gradient boosters have in common: a raw score, and a link from it to what they predict."""

import re
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np

from whybox.core.arrays import Floats
from whybox.models.calls import Call, Calls
from whybox.models.links import Link, exp, probabilities

LOG_LINKS = re.compile("poisson|gamma|tweedie|cox|aft", re.IGNORECASE)


@dataclass(frozen=True)
class Objective:
    """What a booster's scores mean."""

    links: Mapping[str, Link | None]  # to each scale, its own first; None for the raw score
    classes: tuple[Any, ...] | None = None

    def calls(self, raw: Call, response: Call | None) -> Calls:
        """`response` is the library's own call of the link, if it has one."""
        by_scale = {
            scale: raw if link is None else response or Linked(raw, link)
            for scale, link in self.links.items()
        }
        return Calls(by_scale, self.classes)

    def outgrows(self, final: Any) -> bool:
        """Whether there are classes beyond the two that an estimator's `predict_proba` expects."""
        return getattr(final, "n_classes_", 0) == 2 and len(self.classes or ()) > 2

    @property
    def all_links(self) -> dict[str, Link | None]:
        return {"margin": None, **self.links}


@dataclass(frozen=True)
class Linked:
    raw: Call
    link: Link

    def __call__(self, inputs: Any) -> Floats:
        margins = np.asarray(self.raw(inputs), np.float64)
        return self.link(margins.reshape(len(margins), -1))


def all_classes(seen: tuple[Any, ...] | None, outputs: int) -> tuple[Any, ...]:
    """A label for each class, also for those beyond the ones that training has `seen`."""
    seen, count = seen or (), max(outputs, 2)
    if seen == tuple(range(len(seen))) and len(seen) < count:
        return tuple(range(count))
    return (*seen, *(f"class {place}" for place in range(len(seen), count)))


def softplus(margins: Floats) -> Floats:
    return np.logaddexp(0, margins)


def booster_links(linked: bool, objective: str = "") -> dict[str, Link | None]:
    """For scikit-learn's boosters. Without a link the raw score is also the prediction."""
    raw: dict[str, Link | None] = dict.fromkeys(("margin", "log_odds", "log"))
    if LOG_LINKS.search(objective):
        return raw | {"prediction": exp}
    return raw | ({"probability": probabilities} if linked else {"prediction": None})
