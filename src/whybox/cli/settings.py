"""Options as the library takes them."""

from collections.abc import Mapping, Sequence
from dataclasses import fields, replace
from typing import Any

from whybox.core.errors import InputError, listed
from whybox.methods.protocol import Method
from whybox.methods.registry import METHODS, method_of


def method_with(name: str, settings: Mapping[str, Any], has_model: bool) -> Method | None:
    """A method with the settings that are not None. Under "auto" they say which one is meant."""
    if name not in ("auto", *METHODS):
        raise InputError(f"--method {name} is unknown. Choose {listed(['auto', *METHODS])}.")
    given = {setting: value for setting, value in settings.items() if value is not None}
    if not given:
        return method_of(name)
    candidates = [name] if name != "auto" else METHODS if has_model else ["mashap"]
    for candidate in candidates:
        method: Any = method_of(candidate)
        if given.keys() <= {each.name for each in fields(method)}:
            return replace(method, **given)
    flags = " with ".join(f"--{each}".replace("_", "-") for each in given)
    flags = flags.replace("--discretize", "--no-discretize")
    taker = "No method takes" if len(candidates) > 1 else f"The method {candidate} does not take"
    raise InputError(f"{taker} {flags}. See which options each method has in --help.")


def groups_of(given: Sequence[str]) -> dict[str, list[str]]:
    groups: dict[str, list[str]] = {}
    for each in given:
        name, _, members = each.partition("=")
        if not name or not members:
            raise InputError(f"--groups {each!r} cannot be read. Write it as size=width,height.")
        groups.setdefault(name, []).extend(members.split(","))
    return groups
