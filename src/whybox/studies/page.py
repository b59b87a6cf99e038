"""A study's output folder: CSV tables, figures, and the page that shows them."""

from collections.abc import Iterator
from importlib.resources import files
from pathlib import Path
from typing import Any

import pandas as pd
from jinja2 import Template

from whybox.core.files import atomic
from whybox.core.version import VERSION
from whybox.studies.design import Section


def write_files(section: Section, folder: Path) -> Iterator[Path]:
    for name, table in section.tables.items():
        with atomic(path := folder / f"{name}.csv") as draft:
            table.to_csv(draft, index=False, float_format="%.6g")
        yield path
    for name, figure in section.figures.items():
        with atomic(path := folder / f"{name}.png") as draft:
            figure.savefig(draft, format="png", dpi=110)
        yield path


def write_index(path: Path, **contents: Any) -> None:
    template = Template((files("whybox.studies") / "page.html").read_text("utf-8"), autoescape=True)
    with atomic(path) as draft:
        draft.write_text(template.render(contents, version=VERSION, as_html=_html), "utf-8")


def _html(table: pd.DataFrame) -> str:
    return table.to_html(float_format=_number, na_rep="", border=0, index_names=False)


def _number(value: float) -> str:
    if value == round(value) and 1 < abs(value) < 1e6:
        return f"{value:,.0f}"
    return f"{value:.3f}" if value == 0 or 1e-3 <= abs(value) < 1e4 else f"{value:.2g}"
