"""Tables that need not fit in memory.

An engine is a module here, named after the package that defines its tables, with a function
`explain(table, set_up)`. Other lazy tables are read as a stream, by `chunks`.
"""

from collections.abc import Callable
from importlib import import_module
from pkgutil import iter_modules
from typing import Any

from whybox.core.containers import library_of
from whybox.core.inputs import is_lazy

_MODULES = {module.name for module in iter_modules(__path__)}


def engine_of(table: Any) -> Callable[..., Any] | None:
    """The `explain` of the engine for `table`, or None if it is in memory."""
    names = library_of(table) & _MODULES or ({"chunks"} if is_lazy(table) else None)
    return import_module(f"{__name__}.{names.pop()}").explain if names else None
