"""The program and its commands.

A command is the function of its name in the module of its name. That module imports its work only
when it runs, so that help is instant.
"""

from collections.abc import Callable
from dataclasses import is_dataclass
from functools import wraps
from inspect import Parameter, Signature, signature
from pkgutil import resolve_name
from typing import Annotated, Any

from typer import Exit, Option, Typer

from whybox.cli.settings import MethodOptions, method_parameters
from whybox.core.version import VERSION

COMMANDS = ("explain", "shift", "audit", "compare", "reproduce", "demo")


def application() -> Typer:
    app = Typer(
        add_completion=False,
        rich_markup_mode=None,  # Rich's help takes longer to import than all the rest
        pretty_exceptions_enable=False,
        context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 100},
    )
    app.callback()(whybox)
    for name in COMMANDS:
        app.command()(_flattened(resolve_name(f"whybox.cli.{name}:{name}")))
    return app


def _show_version(wanted: bool) -> None:
    if wanted:
        print(f"whybox {VERSION}")
        raise Exit


def whybox(
    version: Annotated[
        bool, Option("--version", callback=_show_version, is_eager=True, help="Show the version.")
    ] = False,
) -> None:
    """Explain the predictions of any tabular model, and measure how far to trust each explanation.

    Start with: whybox demo
    """


def _flattened(command: Callable[..., Any]) -> Callable[..., Any]:
    """A parameter whose type is a dataclass stands for one option for each of its fields."""
    own = signature(command).parameters
    bundles = {
        each.name: members for each in own.values() if (members := _members(each.annotation))
    }

    @wraps(command)
    def call(**given: Any) -> Any:
        for name, members in bundles.items():
            given[name] = own[name].annotation(**{m.name: given.pop(m.name) for m in members})
        return command(**given)

    flat = [member for each in own.values() for member in bundles.get(each.name, [each])]
    flat = [each.replace(kind=Parameter.KEYWORD_ONLY) for each in flat]
    vars(call)["__signature__"] = Signature(flat)
    call.__annotations__ = {each.name: each.annotation for each in flat}
    return call


def _members(kind: Any) -> list[Parameter]:
    if kind is MethodOptions:
        return method_parameters()
    return (
        list(signature(kind).parameters.values())
        if isinstance(kind, type) and is_dataclass(kind)
        else []
    )
