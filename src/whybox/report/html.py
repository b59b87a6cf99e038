"""Self-contained pages, and their short form for notebooks. Jinja escapes all users' text."""

from functools import cache
from os import PathLike
from typing import TYPE_CHECKING, Any

from jinja2 import Environment, PackageLoader, StrictUndefined

from whybox.core.files import atomic
from whybox.report import explanation_page
from whybox.report.digest import Digest
from whybox.report.rows import number, shorten
from whybox.results.explanation import Explanation

if TYPE_CHECKING:
    from whybox.evaluation.results import Judgement


def write_report(result: "Explanation | Digest | Judgement", path: str | PathLike[str]) -> None:
    if isinstance(result, Explanation):
        result = Digest.of(result)
    if isinstance(result, Digest):
        page = _render("explanation.html", explanation_page.contents(result))
    else:
        from whybox.report import evaluation_page

        page = _render("evaluation.html", evaluation_page.contents(result))
    with atomic(path) as draft:
        draft.write_text(page, encoding="utf-8", errors="replace")


def notebook_html(result: "Explanation | Judgement") -> str:
    """A fragment without scripts or a style sheet, which would reach the rest of the notebook."""
    if not isinstance(result, Explanation):
        return _render("evaluation_cell.html", {"result": result})
    if len(result) == 0:
        return "<p>An explanation of no rows.</p>"
    return _render("explanation_cell.html", explanation_page.summary(Digest.of(result)))


def _render(template: str, contents: dict[str, Any]) -> str:
    return _environment().get_template(template).render(contents)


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
