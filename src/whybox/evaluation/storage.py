"""An audit or a comparison as one zip file: its tables in Parquet, and the rest in JSON."""

import json
from dataclasses import fields
from io import BytesIO
from os import PathLike
from typing import Any
from zipfile import BadZipFile, ZipFile

import numpy as np
import pandas as pd
import pyarrow as pa

from whybox.core.containers import to_pandas
from whybox.core.errors import InputError
from whybox.core.files import atomic
from whybox.evaluation.results import Audit, Comparison, Judgement

FORMAT = 1
ABOUT = "whybox.json"


def save_judgement(result: Judgement, path: str | PathLike[str]) -> None:
    about: dict[str, Any] = {"format": FORMAT, "kind": type(result).__name__}
    with atomic(path) as draft, ZipFile(draft, "w") as archive:
        for name, value in ((each.name, getattr(result, each.name)) for each in fields(result)):
            if name == "models":
                about[name] = dict.fromkeys(value)
            elif value is None or isinstance(value, str | tuple | dict):
                about[name] = value
            else:
                table = value if isinstance(value, pd.DataFrame) else to_pandas(value)
                index = False if name == "background" else None  # its labels mean nothing
                archive.writestr(f"{name}.parquet", _storable(table).to_parquet(index=index))
        archive.writestr(ABOUT, json.dumps(about))


def load_judgement(path: str | PathLike[str]) -> Any:
    """Read a file written by `Audit.save` or `Comparison.save`."""
    try:
        with ZipFile(path) as archive:
            saved = json.loads(archive.read(ABOUT))
            if (version := saved["format"]) == FORMAT:
                kind: Any = {"Audit": Audit, "Comparison": Comparison}[saved["kind"]]
                for name in (each.name for each in fields(kind) if each.name not in saved):
                    saved[name] = pd.read_parquet(BytesIO(archive.read(f"{name}.parquet")))
                saved["notes"] = tuple(saved["notes"])
                return kind(**{each.name: saved[each.name] for each in fields(kind)})
    except (BadZipFile, KeyError, ValueError) as error:
        raise InputError(
            f"{path} is damaged, or is no saved audit or comparison. Restore it from a copy."
        ) from error
    raise InputError(f"{path} has format {version}, from a later whybox. Upgrade to read it.")


def plain_labels(table: pd.DataFrame) -> pd.DataFrame:
    """Several ids make a row's label a tuple, which no cell can hold."""
    if "row" not in table or not len(table) or not isinstance(table["row"].iloc[0], tuple):
        return table
    return table.assign(row=[", ".join(map(str, label)) for label in table["row"]])


def _storable(table: pd.DataFrame) -> pd.DataFrame:
    """Parquet wants text for names, and one type in a column."""
    table = plain_labels(table).rename(columns=str)
    for name in table.columns[table.dtypes == np.dtype(object)]:
        try:
            pa.array(table[name], from_pandas=True)
        except pa.ArrowException:
            table[name] = table[name].astype("string")
    return table
