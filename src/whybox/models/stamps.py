"""A quick sign that a booster has been trained further, which changes none of its attributes."""

from collections.abc import Callable
from functools import partial
from typing import Any

from whybox.models.libraries import hook
from whybox.models.wrappers import members, owner, unwrap

Stamper = Callable[[], Any]


def stamper(model: Any) -> Stamper:
    """A picklable function whose result changes with any booster in the model."""
    final = unwrap(owner(model))[1]
    if parts := members(final):
        return partial(_stamps, [stamper(part) for part in parts])
    return partial(hook(final, "stamp"), final)


def _stamps(stampers: list[Stamper]) -> list[Any]:
    return [stamp() for stamp in stampers]
