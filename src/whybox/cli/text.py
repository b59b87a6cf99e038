"""Users' text, made harmless for a terminal."""

import re

# Control characters, and the marks that reverse the direction of what follows.
CONTROLS = re.compile("[\x00-\x1f\x7f-\x9f\u2028-\u202e\u2066-\u2069]")


def visible(text: str) -> str:
    """Control characters as their escapes, such as `\\x1b`."""
    return CONTROLS.sub(lambda found: repr(found[0])[1:-1], text)


def one_line(text: str) -> str:
    return visible(re.sub(r"\s*\n\s*", " ", text.strip()))
