"""Which method a name stands for, and which ones "auto" tries."""

from collections.abc import Mapping
from dataclasses import fields, is_dataclass
from pkgutil import resolve_name
from typing import TYPE_CHECKING, Any, Literal, TypeVar

from whybox.core.errors import InputError, listed
from whybox.results.record import Declaration

if TYPE_CHECKING:  # it imports NumPy, which the command's help does without
    from whybox.methods.protocol import Method

MethodName = Literal["auto", "additive", "tree", "inside", "kernel", "lime", "lpi", "mashap"]
Settings = TypeVar("Settings", bound=type)

# Imported on demand: a call should not wait for the libraries of methods that it does not use.
METHODS: dict[str, str | type] = {
    "additive": "whybox.methods.additive:ClosedForm",
    "tree": "whybox.methods.tree:TreeShap",
    "inside": "whybox.methods.inside.method:InsideShap",
    "kernel": "whybox.methods.kernel.method:KernelShap",
    "lime": "whybox.methods.lime.method:Lime",
    "lpi": "whybox.methods.lpi:Lpi",
    "mashap": "whybox.methods.mashap.method:Mashap",
}
# "auto" takes the first that can read the model.
AUTO_FOR_MODELS = ("tree", "additive", "inside", "kernel")
AUTO_FOR_LOGS = ("mashap",)


def register(settings: Settings) -> Settings:
    """Make a method known by its `name`, wherever a method can be named.

    Args:
        settings: A frozen dataclass with a `name`, a `declaration` and `fit(problem)`, whose fields
            all have defaults. docs/architecture.md has a whole example.

    Returns:
        The class itself, so that this can be a decorator.

    Examples:
        >>> import dataclasses, whybox as wb
        >>> @wb.register
        ... @dataclasses.dataclass(frozen=True)
        ... class Rough(wb.KernelShap):
        ...     name = "rough"
        ...     tolerance: float = 0.2
        >>> wb.explain(lambda X: X[:, 0] ** 2, [[3.0]], [[1.0]], method="rough").values
        array([[8.]])
    """
    from whybox.methods.protocol import Method

    method = settings()
    if not isinstance(method, Method):
        raise InputError(f"{settings.__name__} is no method. Give it name, declaration and fit.")
    if method.name == "auto" or isinstance(METHODS.get(method.name), str):
        raise InputError(f"The name {method.name!r} is taken. Give the method another.")
    METHODS[method.name] = settings
    return settings


def method_of(method: Any) -> "Method | None":
    """The settings object for a name, or None for "auto"."""
    from whybox.methods.protocol import Method

    if isinstance(method, str):
        if method == "auto":
            return None
        if method in METHODS:
            return settings_class(method)()
    elif isinstance(method, Method) and not isinstance(method, type):
        return method
    raise InputError(
        f"method={method!r} is unknown. Choose {listed(['auto', *METHODS])}, "
        "or give settings such as whybox.Lime(n_samples=5000)."
    )


def settings_class(name: str) -> Any:
    home = METHODS[name]
    return resolve_name(home) if isinstance(home, str) else home


def options_of(method: "Method") -> dict[str, Any]:
    """A method's settings, as JSON can hold them."""
    names = [each.name for each in fields(method)] if is_dataclass(method) else vars(method)
    values = {name: getattr(method, name) for name in names}
    plain = bool | int | float | str | None
    return {name: v if isinstance(v, plain) else repr(v) for name, v in values.items()}


def declaration_of(name: str, options: Mapping[str, Any]) -> Declaration:
    """For files of whybox 0.1, which name their method but hold no declaration."""
    from whybox.methods.additive import GroundTruth

    if name == GroundTruth.name:
        return GroundTruth(**options).declaration
    if name not in METHODS:
        return Declaration(name, "An effect is the score that the method gave.", "ranking")
    switches = {option: value for option, value in options.items() if isinstance(value, bool)}
    return settings_class(name)(**switches).declaration
