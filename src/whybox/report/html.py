"""Self-contained pages, and their short form for notebooks. Jinja escapes all users' text."""

from base64 import b64encode
from collections.abc import Callable, Iterable
from datetime import date
from functools import cache
from io import BytesIO
from os import PathLike
from typing import Any

from jinja2 import Environment, PackageLoader, StrictUndefined

from whybox.core.files import atomic
from whybox.report import explanation_page
from whybox.report.adverse import towards
from whybox.report.digest import Digest
from whybox.report.text import number, shorten
from whybox.results.explanation import Explanation

DOTS_AN_INCH = 130


def write_report(
    result: Digest | Iterable[Explanation],
    path: str | PathLike[str],
    *,
    adverse: Any = None,
    rows: Iterable[Any] | None = None,
    source: str | PathLike[str] | None = None,
) -> None:
    """Write the page of some chunks, or of their `Digest`. `Explanation.report` has the options."""
    if isinstance(result, Iterable):
        chunks, result = result, Digest(rows)
        for e in chunks:
            result.add(e if adverse is None else towards(e, adverse)[0])
    write_page("explanation.html", explanation_page.contents(result, adverse, source), path)


def write_page(template: str, contents: dict[str, Any], path: str | PathLike[str]) -> None:
    with atomic(path) as draft:
        page = _environment().get_template(template).stream(contents, today=date.today())
        page.dump(str(draft), "utf-8", "replace")


def picture(draw: Callable[[Any], object], height: float) -> str:
    """What `draw(axes)` plots, as a data URL. A bitmap's size does not grow with the rows."""
    from matplotlib.figure import Figure

    from whybox.report.canvas import WIDTH

    figure, png = Figure((WIDTH, height), layout="constrained"), BytesIO()
    draw(figure.add_subplot())
    figure.savefig(png, format="png", dpi=DOTS_AN_INCH)
    return f"data:image/png;base64,{b64encode(png.getvalue()).decode()}"


def notebook_html(e: Explanation) -> str:
    """A fragment without scripts or a style sheet, which would reach the rest of the notebook."""
    if len(e) == 0:
        return "<p>An explanation of no rows.</p>"
    return render("explanation_cell.html", explanation_page.summary(Digest.of(e, [])))


def render(template: str, contents: dict[str, Any]) -> str:
    return _environment().get_template(template).render(contents, today=date.today())


@cache
def _environment() -> Environment:
    environment = Environment(
        loader=PackageLoader("whybox.report"),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.filters |= {"number": number, "shorten": shorten}
    return environment
