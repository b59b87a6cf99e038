"""The features of an explanation: each is one column, or a group that moves as one."""

from collections.abc import Hashable, Mapping, Sequence
from dataclasses import dataclass

import numpy as np

from whybox.core.arrays import Ints
from whybox.core.errors import InputError, listed
from whybox.core.table import Table, positions

Groups = Mapping[str, Sequence[Hashable]]


@dataclass(frozen=True, eq=False)
class Players:
    names: tuple[str, ...]
    of_column: Ints  # (columns,): `keep[..., of_column]` turns a coalition into a column mask

    @classmethod
    def of(cls, table: Table, groups: Groups | None = None) -> "Players":
        """A group stands where its first column does; other columns play alone."""
        schema = table.schema
        if groups is not None and not isinstance(groups, Mapping):
            raise InputError("groups must map a name to columns, as in {'size': ['w', 'h']}.")
        owners: dict[int, str] = {}
        for group, members in (groups or {}).items():
            for place in positions(members, schema.labels, f"Group {group!r}"):
                if owners.setdefault(place, str(group)) != str(group):
                    name = schema.names[place]
                    raise InputError(f"Column {name!r} is in two groups. Keep it in one.")
        alone = {name for place, name in enumerate(schema.names) if place not in owners}
        if clash := alone & set(owners.values()):
            raise InputError(f"Group {listed(clash)} has the name of another column. Rename it.")
        owner = [owners.get(place, name) for place, name in enumerate(schema.names)]
        number = {name: place for place, name in enumerate(dict.fromkeys(owner))}
        return cls(tuple(number), np.array([number[name] for name in owner]))

    def groups(self, columns: Sequence[str]) -> dict[str, list[str]]:
        """The columns of each player that is not simply a column."""
        members: dict[str, list[str]] = {}
        for column, player in zip(columns, self.of_column, strict=True):
            members.setdefault(self.names[player], []).append(column)
        return {name: group for name, group in members.items() if group != [name]}

    def __len__(self) -> int:
        return len(self.names)
