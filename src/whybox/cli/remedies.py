"""The library's messages name Python's arguments. Here they must name the command's options."""

import re
from collections.abc import Collection
from contextvars import ContextVar
from functools import partial

FLAGS_IN_USE: ContextVar[Collection[str]] = ContextVar("flags", default=())  # of this command
FLAGS = {"k": "reasons", "models": "model", "n_jobs": "jobs", "n_rows": "rows"}
QUOTED = r"""'[^']*'|"[^"]*\""""
SETTINGS = re.compile(r"(?:method=)?(?:\w+\.)?[A-Z]\w+\((\w+=[^()]*)\)")
# Quoted text is matched too, and kept: a user's cell may well read 'a seed=3'.
KEYWORD = re.compile(
    rf"(?<![^\s(])(?:{QUOTED}|(?P<name>\w+)="
    rf"(?P<value>\[[^\]]*\]|{QUOTED}|True\b|False\b|(?=[,.;]?(?:\s|$)))?)"
)


def in_options(message: str) -> str:
    """`Mashap(keep=['a'])` becomes `--keep 'a'`, if the command has that flag."""
    flags = FLAGS_IN_USE.get()

    def unwrapped(call: re.Match[str]) -> str:
        name = call[1].partition("=")[0]
        return call[1].replace(", ", " ") if _flag(name) in flags else call[0]

    return KEYWORD.sub(partial(_as_option, flags), SETTINGS.sub(unwrapped, message))


def _flag(name: str) -> str:
    return "--" + FLAGS.get(name, name).replace("_", "-")


def _as_option(flags: Collection[str], found: re.Match[str]) -> str:
    flag, value = _flag(found["name"] or ""), found["value"]
    if (off := f"--no{flag[1:]}") in flags:
        return off if value == "False" else f"no {off}"
    if flag not in flags or not found["name"]:
        return found[0]
    if value in ("", "True", "False"):
        return f"no {flag}" if value == "False" else flag
    items = re.findall(QUOTED, value) if value and value.startswith("[") else [value or ""]
    return " ".join(f"{flag} {item}" for item in items) or flag
