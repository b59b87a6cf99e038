"""The part of Universal Binary JSON that XGBoost writes. It dumps this far faster than JSON."""

from struct import Struct
from typing import Any

import numpy as np

CODES = dict(zip(b"iUIlLdD", "bBhiqfd", strict=True))  # each marker's code in `struct` and NumPy
NUMBERS = {marker: Struct(f">x{code}") for marker, code in CODES.items()}
LENGTH = Struct(">cQ")
CONSTANTS = dict(zip(b"TFZ", (True, False, None), strict=True))
OBJECT, OBJECT_END, LIST, TYPED, TEXT = b"{}[$S"


class Document:
    """A dump, in which the list named "trees" is read as columns.

    Of that list only the arrays named in `wanted` are kept, each as a pair: the arrays of all
    trees end to end, and their lengths. Seeking them is far faster than parsing each tree.
    """

    def __init__(self, raw: bytes | bytearray, wanted: frozenset[str]) -> None:
        self.raw = raw
        self.wanted = wanted
        self.at = 0

    def value(self) -> Any:
        marker = self.raw[self.at]
        if number := NUMBERS.get(marker):
            self.at += number.size
            return number.unpack_from(self.raw, self.at - number.size)[0]
        self.at += 1
        if marker == TEXT:
            return self._text()
        if marker == LIST:
            return self._list()
        return self._object() if marker == OBJECT else CONSTANTS[marker]

    def _length(self, skip: int = 0) -> int:
        marker, length = LENGTH.unpack_from(self.raw, self.at + skip)
        self.at += skip + LENGTH.size
        if marker != b"L" or length > len(self.raw) - self.at:
            raise ValueError(f"The dump has no valid length before byte {self.at}.")
        return length

    def _text(self) -> str:
        length = self._length()
        self.at += length
        return self.raw[self.at - length : self.at].decode()

    def _object(self) -> dict[str, Any]:
        members = {}
        while self.raw[self.at] != OBJECT_END:
            key = self._text()
            is_trees = key == "trees" and self.raw[self.at] == LIST
            members[key] = self._columns() if is_trees else self.value()
        self.at += 1
        return members

    def _list(self) -> Any:
        """After "[" come "$" and a type if all items have one, then "#" and the count."""
        if self.raw[self.at] != TYPED:
            return [self.value() for _ in range(self._length(skip=1))]
        dtype = ">" + CODES[self.raw[self.at + 1]]
        count = self._length(skip=3)
        array = np.frombuffer(self.raw, dtype, count, self.at)
        self.at += array.nbytes
        return array

    def _columns(self) -> dict[str, tuple[np.ndarray, np.ndarray]]:
        count = self._length(skip=2)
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
        self.at += 1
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
        view, at = memoryview(self.raw), self.at
        find, length_at = self.raw.index, LENGTH.unpack_from
        for _ in range(count):
            for key, header, itemsize, keep in plan:
                start = find(key, at) + header
                at = start + length_at(view, start - 9)[1] * itemsize
                keep(view[start:at])
        self.at = at
        return parts


def _key(name: str) -> bytes:
    return b"L" + len(name).to_bytes(8) + name.encode()
