"""The part of FlatBuffers that CatBoost writes. Fields go by their place in its `.fbs` schemas."""

from struct import unpack_from
from typing import Any

import numpy as np


class FlatTable:
    """A table, read in place."""

    def __init__(self, raw: memoryview, pointer: int = 0) -> None:
        self.raw = raw
        self.at = self._follow(pointer)
        index = self.at - unpack_from("<i", raw, self.at)[0]
        count = unpack_from("<H", raw, index)[0] // 2 - 2
        self.offsets = dict(enumerate(unpack_from(f"<{count}H", raw, index + 4)))

    def number(self, field: int, code: str, default: float = 0) -> Any:
        offset = self.offsets.get(field)
        return unpack_from("<" + code, self.raw, self.at + offset)[0] if offset else default

    def array(self, field: int, dtype: Any) -> np.ndarray:
        return np.frombuffer(self.raw, dtype, *self._vector(field))

    def record(self, field: int) -> "FlatTable":
        return FlatTable(self.raw, self.at + self.offsets[field])

    def records(self, field: int) -> list["FlatTable"]:
        count, start = self._vector(field)
        return [FlatTable(self.raw, start + 4 * place) for place in range(count)]

    def _vector(self, field: int) -> tuple[int, int]:
        """Its length, and where its items begin."""
        if not (offset := self.offsets.get(field)):
            return 0, 0
        start = self._follow(self.at + offset)
        return unpack_from("<I", self.raw, start)[0], start + 4

    def _follow(self, pointer: int) -> int:
        return pointer + unpack_from("<I", self.raw, pointer)[0]
