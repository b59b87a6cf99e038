"""The arguments that the commands share, with their help."""

from pathlib import Path
from typing import Annotated, Any

from typer import Argument, Option


def option(flags: str, metavar: str | None, text: str) -> Any:
    return Option(*flags.split(), metavar=metavar, help=text, show_default=False)


Data = Annotated[
    Path, Argument(help="A .csv, .tsv, .xlsx or .parquet file, or a folder of Parquet.")
]
MODEL_FILES = "An XGBoost, LightGBM, CatBoost, skops, pickle or joblib file, or module:function."
Background = Annotated[
    Path | None, option("--background", "FILE", "The rows to compare with. All count.")
]
AllowPickle = Annotated[
    bool, option("--allow-pickle", None, "Load pickle and joblib files, which can run code.")
]
Trust = Annotated[list[str] | None, option("--trust", "TYPE", "A type that a skops file may hold.")]
Output = Annotated[
    str,
    option("--output", "SCALE", "log_odds, probability or prediction; else the model's own."),
]
CLASS = "The class to explain. By default the positive one, or each row's predicted class."

Report = Annotated[Path | None, option("--report", "FILE", "Also write one HTML page.")]
Scores = Annotated[
    Path | None,
    option("--out -o", "FILE", "Write each row's scores: .parquet, .csv, .tsv or .xlsx."),
]
FailUnder = Annotated[
    float | None,
    option("--fail-under", "SCORE", "Exit with status 1 if an explainer scores less."),
]

Ids = Annotated[list[str] | None, option("--id", "COLUMN", "A column that names the rows.")]
Drop = Annotated[list[str] | None, option("--drop", "COLUMN", "A column to leave out.")]
Categorical = Annotated[
    list[str] | None,
    option("--categorical", "COLUMN", "A column of categories, whatever it looks like."),
]

Methods = Annotated[
    list[str] | None,
    option("--method", "NAME", "A method to judge, such as lime, or module:function."),
]
Attributions = Annotated[
    list[str] | None,
    option(
        "--attributions",
        "FILE",
        "Values to judge: a row for each row of DATA, a column for each feature. Or NAME=FILE.",
    ),
]
Rows = Annotated[int, option("--rows", "N", "How many rows to judge on; 100 by default.")]

Separator = Annotated[
    str | None, option("--separator", "MARK", "Between cells, if it is not found.")
]
Encoding = Annotated[str, option("--encoding", "NAME", "utf-8 (default), utf-16 or latin-1.")]
Decimal = Annotated[str | None, option("--decimal", "MARK", "',' for 1.234,5 or '.' for 1,234.5.")]
DateFormat = Annotated[
    str | None, option("--date-format", "FORMAT", "For dates not in ISO form: '%d/%m/%Y'.")
]
Missing = Annotated[
    list[str] | None, option("--missing", "TEXT", "A cell that means no value, such as '?'.")
]
Sheet = Annotated[str | None, option("--sheet", "NAME", "Which sheet of a workbook.")]

Seed = Annotated[int, option("--seed", "N", "Fixes every random choice; 0 by default.")]
Jobs = Annotated[int | None, option("--jobs", "N", "Threads; all cores by default.")]
