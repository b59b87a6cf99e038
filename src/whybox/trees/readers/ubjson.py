"""The part of Universal Binary JSON that XGBoost writes. It dumps this far faster than JSON."""

from typing import Any

import numpy as np

NUMBERS = {
    ord(marker): np.dtype(dtype)
    for marker, dtype in zip(
        "iUIlLdD", ("i1", "u1", ">i2", ">i4", ">i8", ">f4", ">f8"), strict=True
    )
}
CONSTANTS = {ord("T"): True, ord("F"): False, ord("Z"): None}


class Document:
    """A dump, in which the list named "trees" is read as columns.

    Of that list only the arrays named in `wanted` are kept, each as a pair: the arrays of all
    trees end to end, and their lengths. Seeking them is ten times faster than parsing each tree.
    """

    def __init__(self, raw: bytes | bytearray, wanted: frozenset[str]) -> None:
        self.raw = raw
        self.wanted = wanted
        self.at = 0

    def value(self) -> Any:
        marker = self.raw[self.at]
        self.at += 1
        if marker == ord("{"):
            return self._object()
        if marker == ord("["):
            return self._list()
        if marker == ord("S"):
            return self._text()
        if marker in CONSTANTS:
            return CONSTANTS[marker]
        dtype = NUMBERS[marker]
        if dtype.kind == "f":
            return float(np.frombuffer(self._take(dtype.itemsize), dtype)[0])
        return int.from_bytes(self._take(dtype.itemsize), signed=dtype.kind == "i")

    def _take(self, size: int) -> bytes | bytearray:
        start, self.at = self.at, self.at + size
        if self.at > len(self.raw):
            raise ValueError("The dump ends early.")
        return self.raw[start : self.at]

    def _expect(self, marker: bytes) -> None:
        if self._take(len(marker)) != marker:
            raise ValueError(f"The dump lacks {marker!r} before byte {self.at}.")

    def _length(self, prefix: bytes = b"") -> int:
        self._expect(prefix + b"L")
        return int.from_bytes(self._take(8))

    def _text(self) -> str:
        return self._take(self._length()).decode()

    def _object(self) -> dict[str, Any]:
        members = {}
        while self.raw[self.at] != ord("}"):
            key = self._text()
            members[key] = self._columns() if key == "trees" and self._at_list() else self.value()
        self.at += 1
        return members

    def _at_list(self) -> bool:
        return self.raw[self.at] == ord("[")

    def _list(self) -> Any:
        if self.raw[self.at] != ord("$"):
            return [self.value() for _ in range(self._length(b"#"))]
        dtype = NUMBERS[self._take(2)[1]]
        return np.frombuffer(self._take(self._length(b"#") * dtype.itemsize), dtype)

    def _columns(self) -> dict[str, tuple[np.ndarray, np.ndarray]]:
        count = self._length(b"[#")
        if not count:
            return {}
        start = self.at
        first = self.value()  # all trees have its keys, in its order, with its types
        dtypes = {key: array.dtype for key, array in first.items() if key in self.wanted}
        self.at = start
        parts = self._seek(dtypes, count)
        last_key = _key(next(reversed(first)))
        self.at = self.raw.index(last_key, self.at) + len(last_key)
        self.value()
        self._expect(b"}")
        return {
            key: (
                np.frombuffer(b"".join(parts[key]), dtype).astype(dtype.newbyteorder("=")),
                np.fromiter(map(len, parts[key]), np.intp, count) // dtype.itemsize,
            )
            for key, dtype in dtypes.items()
        }

    def _seek(self, dtypes: dict[str, np.dtype], count: int) -> dict[str, list[memoryview]]:
        """The bytes of the named arrays in each of the next `count` trees."""
        parts: dict[str, list[memoryview]] = {key: [] for key in dtypes}
        # After a key come "[$", the type, "#L" and eight bytes of length.
        plan = [
            (_key(key), len(_key(key)) + 13, dtype.itemsize, parts[key].append)
            for key, dtype in dtypes.items()
        ]
        view, find, at = memoryview(self.raw), self.raw.index, self.at
        for _ in range(count):
            for key, header, itemsize, keep in plan:
                start = find(key, at) + header
                at = start + int.from_bytes(view[start - 8 : start]) * itemsize
                keep(view[start:at])
        self.at = at
        return parts


def _key(name: str) -> bytes:
    return b"L" + len(name).to_bytes(8) + name.encode()
