"""The options that `audit` and `compare` share."""

from dataclasses import dataclass
from pathlib import Path
from typing import Annotated

from whybox.cli import options as o
from whybox.cli.options import option
from whybox.core.errors import InputError


@dataclass(frozen=True)
class Trial:
    data: o.Data
    background: o.Background = None
    weights: o.Weights = None
    methods: Annotated[
        list[str] | None,
        option("--method", "NAME", "A method to judge, such as lime, or module:function."),
    ] = None
    attributions: Annotated[
        list[str] | None,
        option(
            "--attributions",
            "FILE",
            "Values to judge: a row for each row of DATA, a column for each feature. Or NAME=FILE.",
        ),
    ] = None
    rows: Annotated[int, option("--rows", "N", "How many rows to draw; 100 by default.")] = 100
    out: Annotated[
        Path | None,
        option("--out -o", "FILE", "Write each row's scores: .parquet, .csv, .tsv or .xlsx."),
    ] = None
    report: o.Report = None
    fail_under: Annotated[
        float | None,
        option("--fail-under", "SCORE", "Exit with status 1 if an explainer scores less."),
    ] = None
    seed: o.Seed = 0
    n_jobs: o.Jobs = None

    def files(self) -> dict[str, Path]:
        files: dict[str, Path] = {}
        for given in self.attributions or ():
            name, _, file = given.partition("=")
            if not file or Path(given).exists():
                name, file = Path(given).stem, given
            if name in files or name in (self.methods or ()):
                raise InputError(f"Two explainers are named {name!r}. Rename one, as NAME=FILE.")
            files[name] = Path(file)
        return files
