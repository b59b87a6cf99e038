"""The arguments that the commands share, with their help. Light, so that `--help` is quick."""

from pathlib import Path
from typing import Annotated, Any

from typer import Argument, Option


def option(flags: str, metavar: str | None, text: str) -> Any:
    return Option(*flags.split(), metavar=metavar, help=text, show_default=False)


FORMATS = "A .csv, .tsv, .xlsx or .parquet file, or a folder of Parquet."
MODEL_FILES = "A booster's, ONNX, MLflow, skops, pickle or joblib file, or module:function."
CLASS = "The class to explain. By default the positive one, or each row's predicted class."

Texts = list[str] | None  # an option that can be repeated
Data = Annotated[Path, Argument(help=FORMATS)]
Output = Annotated[
    str, option("--output", "SCALE", "log_odds, probability or prediction; else the model's own.")
]
Groups = Annotated[
    list[str] | None,
    option("--groups --group", "NAME=A,B", "Columns that count as one feature. Or auto."),
]
Report = Annotated[Path | None, option("--report", "FILE", "Also write one HTML page.")]
Seed = Annotated[int, option("--seed", "N", "Fixes every random choice; 0 by default.")]
Jobs = Annotated[int | None, option("--jobs", "N", "Threads; all cores by default.")]
BatchSize = Annotated[
    int | None, option("--batch-size", "N", "The most rows to send to the model at a time.")
]
Weights = Annotated[
    str | None,
    option("--background-weights", "COLUMN", "How much each row of the background counts."),
]
Background = Annotated[
    Path | None, option("--background", "FILE", "The rows to compare with. All count.")
]
