"""The features of an explanation: each is one column, or a group that moves as one."""

from collections.abc import Hashable, Mapping, Sequence
from dataclasses import dataclass
from typing import Literal

import numpy as np
import pandas as pd

from whybox.core.arrays import Bools, Floats, Ints
from whybox.core.errors import InputError, listed
from whybox.core.table import Table, positions

Groups = Mapping[str, Sequence[Hashable]] | Literal["auto"]
TOGETHER = 0.75  # the rank correlation from which columns move together
FEWEST_ROWS, AUTO_ROWS, AUTO_COLUMNS = 30, 5_000, 2_000


@dataclass(frozen=True, eq=False)
class Players:
    names: tuple[str, ...]
    of_column: Ints  # (columns,): `keep[..., of_column]` turns a coalition into a column mask

    @classmethod
    def of(cls, table: Table, groups: Groups | None = None) -> "Players":
        """A group stands where its first column does; other columns play alone."""
        schema = table.schema
        if isinstance(groups, str) and groups == "auto":
            groups = _moving_together(table)
        if groups is not None and not isinstance(groups, Mapping):
            raise InputError(
                "groups must be 'auto', or map a name to columns, as in {'size': ['w', 'h']}."
            )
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


def _moving_together(table: Table) -> dict[str, list[Hashable]]:
    """Chains of columns that follow each other, each named after its members."""
    from scipy.sparse.csgraph import connected_components

    schema = table.schema
    if len(schema.columns) > AUTO_COLUMNS or len(table) < FEWEST_ROWS:
        raise InputError(
            f"groups='auto' needs a background of at least {FEWEST_ROWS} rows and at most "
            f"{AUTO_COLUMNS:,} columns. Give one, or name the groups."
        )
    rows = table[:: -(-len(table) // AUTO_ROWS)].matrix
    _, chain = connected_components(_linked(rows, schema.is_category), directed=False)
    groups: dict[str, list[Hashable]] = {}
    for number in np.flatnonzero(np.bincount(chain) > 1):
        places = np.flatnonzero(chain == number).tolist()
        names = [schema.names[place] for place in places]
        shown = names if len(names) <= 3 else [*names[:2], f"{len(names) - 2} more"]
        groups[" + ".join(shown)] = [schema.labels[place] for place in places]
    return groups


def _linked(rows: Floats, is_category: Bools) -> Bools:
    """(columns, columns). A category is linked to each column that its levels foretell."""
    frame = pd.DataFrame(rows)
    ranks = _standardised(frame.rank())
    strength = np.abs(ranks.T @ ranks) * np.outer(~is_category, ~is_category)
    for column in np.flatnonzero(is_category):
        levels = pd.DataFrame(ranks).groupby(frame[column], dropna=False)
        if levels.ngroups < len(rows) / 5:  # or else they foretell anything
            strength[column] = np.linalg.norm(levels.transform("mean"), axis=0)
    # Columns that add up to another or to a constant, as dummies do, need not be correlated.
    numbers = _standardised(frame.where(np.isfinite(rows)))
    variances, axes = np.linalg.eigh(numbers.T @ numbers)
    ties = axes[:, (variances < 1e-10) & (len(rows) > 2 * len(axes))]
    return (strength > TOGETHER) | (np.abs(ties @ ties.T) > 1e-4)


def _standardised(frame: pd.DataFrame) -> Floats:
    centred = (frame - frame.mean()).fillna(0).to_numpy()
    return centred / np.linalg.norm(centred, axis=0).clip(1e-300)
