"""The rows that were explained. They become a pandas frame only when someone asks for one."""

from typing import Any

import pandas as pd

from whybox.core.table import Table


class RowsField:
    """A dataclass field that is given a frame or a `Table`, and is read as a frame."""

    def __set_name__(self, owner: type, name: str) -> None:
        self._name = name

    def __set__(self, holder: Any, rows: pd.DataFrame | Table) -> None:
        vars(holder)[self._name] = rows

    def __get__(self, holder: Any, owner: type | None = None) -> pd.DataFrame:
        if holder is None:
            raise AttributeError(self._name)  # tells `dataclass` that there is no default
        rows = vars(holder)[self._name]
        if isinstance(rows, Table):
            rows = vars(holder)[self._name] = rows.to_frame()
        return rows


def held_table(holder: Any) -> Table | None:
    """The rows as numbers, if no frame has been made of them. Their index is 0, 1, 2..."""
    rows = vars(holder)["data"]
    return rows if isinstance(rows, Table) else None
