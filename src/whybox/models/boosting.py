"""What gradient boosters have in common."""

import re
from typing import Any

from whybox.models.calls import Call, Calls
from whybox.models.links import Link, exp, probabilities

LOG_LINKS = re.compile("poisson|gamma|tweedie|cox|aft", re.IGNORECASE)


def booster_calls(scale: str, margin: Call, response: Call, classes: Any) -> Calls:
    if scale == "prediction":
        return Calls({scale: response})
    return Calls({scale: margin, "probability" if classes else "prediction": response}, classes)


def booster_links(linked: bool, objective: str = "") -> dict[str, Link | None]:
    """From the raw score to each scale. Without a link it is also the prediction."""
    raw: dict[str, Link | None] = dict.fromkeys(("margin", "log_odds", "log"))
    if LOG_LINKS.search(objective):
        return raw | {"prediction": exp}
    return raw | ({"probability": probabilities} if linked else {"prediction": None})
