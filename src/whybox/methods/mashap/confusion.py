"""What a log cannot tell: how much of each feature's effect the other features could mimic."""

from dataclasses import dataclass

import numpy as np
from scipy.linalg import block_diag

from whybox.core.arrays import Floats, Ints

AS_WELL = 0.3  # a rival that loses this share of the squared miss fits about as well
ROUNDING = 1e-10
MOST_MIMICS = 3


@dataclass(frozen=True, eq=False)
class Confusion:
    loose: Floats  # (players,): the share of the squared effect that could as well be another's
    mimics: dict[int, list[int]]  # those that follow a player's effect best

    @classmethod
    def of(cls, design: Floats, owners: Ints, values: Floats, noise: float) -> "Confusion":
        """Try a rival without each player: the regression of its effect on the others' terms.

        `design` is (rows, terms), and `owners` has the player of each term. `values`, (rows,
        players, outputs), are those of the first rows. `noise` is their mean squared miss.
        """
        basis, owners = _orthonormal(design - design.mean(axis=0), owners)
        gram = basis.T @ basis / len(basis)
        inverse = np.linalg.inv(gram + ROUNDING / 100 * np.eye(len(gram)))
        chance = len(basis) / max(len(basis) - len(gram), 1)  # many terms fit anything a little
        shares, mimics = np.zeros(values.shape[1]), {}
        for player in np.unique(owners).tolist():
            own = owners == player
            some = basis[: len(values), own]
            effect = np.linalg.lstsq(some - some.mean(axis=0), values[:, player], rcond=1e-6)[0]
            if not (size := np.sum(effect**2)):
                continue
            lost = chance * np.sum(effect * np.linalg.solve(inverse[np.ix_(own, own)], effect))
            slack = AS_WELL * noise + ROUNDING * size
            shares[player] = max(1 - lost / size, 0) * slack / (slack + max(lost, 0))
            likeness = np.bincount(owners, ~own * ((gram[:, own] @ effect) ** 2).sum(axis=1))
            best = np.argsort(-likeness)[:MOST_MIMICS]
            mimics[player] = best[likeness[best] > 0.7 * likeness.max()].tolist()
        return cls(shares, mimics)


def _orthonormal(design: Floats, owners: Ints) -> tuple[Floats, Ints]:
    """Each player's terms as uncorrelated ones of variance 1, and the player of each."""
    gram, turns, players = design.T @ design / len(design), [], np.unique(owners)
    for player in players:
        variances, axes = np.linalg.eigh(gram[np.ix_(owners == player, owners == player)])
        kept = variances > ROUNDING
        turns.append(axes[:, kept] / np.sqrt(variances[kept]))
    basis = design[:, np.argsort(owners, kind="stable")] @ block_diag(np.empty((0, 0)), *turns)
    return basis, players.repeat([turn.shape[1] for turn in turns] or 0)
