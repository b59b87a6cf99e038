"""A study's output folder: CSV tables, figures, and the page that shows them."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from importlib.resources import files
from pathlib import Path
from typing import Any

import pandas as pd
from jinja2 import Template

from whybox.core.files import atomic
from whybox.core.version import VERSION
from whybox.studies.datasets import Dataset
from whybox.studies.design import Section, Study


@dataclass(eq=False)
class Page:
    folder: Path
    study: Study
    quick: bool
    files: list[Path] = field(default_factory=list)
    sections: list[dict[str, Any]] = field(default_factory=list)

    def add(self, key: str, title: str, section: Section) -> None:
        for name, table in section.tables.items():
            with atomic(self._listed(f"{name}.csv")) as draft:
                table.to_csv(draft, index=False, float_format="%.6g")
        for name, figure in section.figures.items():
            with atomic(self._listed(f"{name}.png")) as draft:
                figure.savefig(draft, format="png", dpi=110)
        shown = "" if section.shown is None else _html(section.shown)
        names = {"tables": list(section.tables), "figures": list(section.figures)}
        self.sections.append(
            {"key": key, "title": title, "text": section.text, "shown": shown, **names}
        )

    def finish(self, datasets: Sequence[Dataset], missing: Mapping[str, str]) -> Path:
        source = (files("whybox.studies") / "page.html").read_text("utf-8")
        html = Template(source, autoescape=True).render(
            vars(self), datasets=datasets, missing=missing, version=VERSION
        )
        with atomic(self.folder / "index.html") as draft:
            draft.write_text(html, "utf-8")
        return self.folder / "index.html"

    def _listed(self, name: str) -> Path:
        self.files.append(self.folder / name)
        return self.files[-1]


def _html(table: pd.DataFrame) -> str:
    return table.to_html(float_format=_number, na_rep="", border=0, index_names=False)


def _number(value: float) -> str:
    if value == round(value) and 1 < abs(value) < 1e6:
        return f"{value:,.0f}"
    return f"{value:.3f}" if value == 0 or 1e-3 <= abs(value) < 1e4 else f"{value:.2g}"
