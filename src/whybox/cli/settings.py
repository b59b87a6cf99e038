"""The methods' options, which are the fields of their settings."""

import ast
import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, fields
from functools import cache
from importlib.util import find_spec
from inspect import Parameter
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

from whybox.cli.options import option
from whybox.core.errors import InputError, listed
from whybox.methods.registry import AUTO_FOR_LOGS, METHODS, settings_class

if TYPE_CHECKING:
    from whybox.methods.protocol import Method

KINDS = {bool: None, float: "NUMBER", int: "N", str: "NAME"}  # with the word that help shows


@dataclass(frozen=True)
class MethodField:
    name: str
    annotation: str
    default: str  # as it is written
    about: str  # its class's docstring

    @property
    def kind(self) -> Any:
        if re.search(r"\b(Sequence|tuple|list)\b", self.annotation):
            return list[str]
        return next(
            (each for each in KINDS if re.search(rf"\b{each.__name__}\b", self.annotation)), str
        )

    @property
    def flag(self) -> str:
        return f"--{'no-' * (self.default == 'True')}{self.name.replace('_', '-')}"

    @property
    def help(self) -> str:
        entry = re.search(rf"^( *){self.name}: (.*(\n\1 .*)*)", self.about, re.MULTILINE)
        words = " ".join(entry[2].split()).replace("`", "") if entry else "See its manual."
        return words.replace("With False,", "With this,")


class MethodOptions:
    """What was given of `--method` and of the methods' own options."""

    def __init__(self, method: str, **options: Any) -> None:
        self.name = method
        self.given = {
            key.removeprefix("method_"): tuple(value) if isinstance(value, list) else value
            for key, value in options.items()
            if value is not None
        }

    def methods(self, has_model: bool) -> "list[Method | str]":
        """To try in turn. Under "auto" the options say which are meant: those that take them."""
        name, given = self.name, self.given
        if name not in ("auto", *METHODS):
            raise InputError(f"--method {name} is unknown. Choose {listed(['auto', *METHODS])}.")
        if not given:
            return [name]
        candidates = [name] if name != "auto" else METHODS if has_model else AUTO_FOR_LOGS
        takers = []
        for candidate in candidates:
            own = {each.name: each for each in settings_of(METHODS[candidate])}
            if given.keys() <= own.keys():
                off = {key: False for key in given if own[key].default == "True"}
                takers.append(settings_class(candidate)(**given | off))
        if takers:
            return takers
        every = {each.name: each.flag for home in METHODS.values() for each in settings_of(home)}
        flags = " with ".join(every[each] for each in given)
        taker = (
            "No method takes" if len(candidates) > 1 else f"The method {candidate} does not take"
        )
        raise InputError(f"{taker} {flags}. See which options each method has in --help.")


def method_parameters() -> list[Parameter]:
    """`--method`, and one option for each name among the settings, however many methods have it."""
    takers: dict[str, dict[str, MethodField]] = {}
    for method, home in METHODS.items():
        for setting in settings_of(home):
            takers.setdefault(setting.name, {})[method] = setting
    names = option("--method", "NAME", f"One of: auto, {', '.join(METHODS)}.")
    made = [_parameter("method", str, names, "auto")]
    for name, settings in takers.items():
        first = next(iter(settings.values()))
        text = " ".join(f"[{method}] {each.help}" for method, each in settings.items())
        flag = option(first.flag, KINDS.get(first.kind, "NAME"), text)
        made.append(_parameter(f"method_{name}", first.kind | None, flag, None))
    return made


@cache
def settings_of(home: Any) -> list[MethodField]:
    if isinstance(home, str):
        return list(_from_source(*home.split(":")))
    return [
        MethodField(f.name, str(f.type), repr(f.default), home.__doc__ or "") for f in fields(home)
    ]


def _from_source(module: str, name: str) -> Iterator[MethodField]:
    """Read, not imported: the methods' libraries take seconds, and a run needs those of one."""
    spec: Any = find_spec(module)
    body = ast.parse(Path(spec.origin).read_bytes()).body
    found = next(node for node in body if isinstance(node, ast.ClassDef) and node.name == name)
    for node in found.body:
        if isinstance(node, ast.AnnAssign) and node.value:
            written = [ast.unparse(part) for part in (node.target, node.annotation, node.value)]
            if not written[1].startswith("ClassVar"):
                yield MethodField(*written, about=ast.get_docstring(found) or "")  # type: ignore[misc]


def _parameter(name: str, kind: Any, flag: Any, default: Any) -> Parameter:
    return Parameter(
        name, Parameter.KEYWORD_ONLY, default=default, annotation=Annotated[kind, flag]
    )


def groups_of(given: Sequence[str] | None) -> Any:
    if list(given := given or ()) == ["auto"]:
        return "auto"
    groups: dict[str, list[str]] = {}
    for each in given:
        name, _, members = each.partition("=")
        if not name or not members:
            raise InputError(f"--groups {each!r} cannot be read. Give size=width,height, or auto.")
        groups.setdefault(name, []).extend(members.split(","))
    return groups
