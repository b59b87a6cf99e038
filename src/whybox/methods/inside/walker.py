"""Plays the players in along random orders, and finds what each gains in margin and in score."""

from dataclasses import replace

import numpy as np

from whybox.core.arrays import Bools, Floats, Ints
from whybox.core.table import Table
from whybox.methods.replica import Replica, Rows
from whybox.models.form import Form
from whybox.models.sources import Sources, sole
from whybox.trees import orders
from whybox.trees.ensemble import Ensemble
from whybox.trees.grove import Grove
from whybox.trees.layout import lay_out
from whybox.trees.orders import ORDERS, PAIRS, Orders, Stretch
from whybox.trees.vectors import aligned


class Walker:
    """Only the players that the model reads take part, and they are numbered anew.

    A derived column or a term is *mixed* if it depends on several players. Its value changes at
    their steps alone, so the trees that use one are walked once for each stretch between them.
    """

    def __init__(self, replica: Replica, background: Rows, of_column: Ints) -> None:
        self.replica, self.background, self.of_column = replica, background, of_column
        form = replica.form
        self.playing = playing_players(form)
        players, self.margins = len(self.playing), form.n_margins
        self.mixing = np.flatnonzero(mixing_players(form)[self.playing])
        # How far one player can move each margin: in all, and through mixed columns.
        self.reach, self.mixed_reach = np.zeros((2, self.margins, players))
        self.plain: Ensemble | None = None
        self.groves: dict[bool, tuple[Grove, tuple[Ints, Floats]]] = {}
        self.features = np.empty(0, np.int64)  # the mixed ones
        if form.trees is not None:
            self._take_trees(form.trees.ensemble, form.trees.sources[:, self.playing])
        if form.terms is not None:
            ranges, sources = np.ptp(background.terms, axis=0), form.terms.sources
            self._add_reach(ranges, sources[:, self.playing], np.diff(sources.indptr) > 1)

    def _take_trees(self, trees: Ensemble, sources: Sources) -> None:
        is_mixed = np.diff(sources.indptr) > 1
        # A mixed column gets a player of its own, who never joins.
        self.players = np.where(is_mixed, len(self.playing), sole(sources))
        self.features = np.flatnonzero(is_mixed)
        nodes, roots = lay_out(trees, self.players)
        values = np.array(trees.value[nodes["source"]].T, order="C")
        highest = np.maximum.reduceat(nodes["player"], roots)
        for mixed in (False, True):
            chosen = (highest >= 0) & ((highest == len(self.playing)) == mixed)
            first = trees.first_output[chosen]
            if chosen.any():
                grove = Grove.of(trees, nodes, roots[chosen])
                self.groves[mixed] = grove, (first, values)
                if not mixed:
                    self.plain = replace(trees, roots=trees.roots[chosen], first_output=first)
                ranges = orders.spans(grove, (first, values), (trees.n_features, self.margins))
                self._add_reach(ranges, sources, np.full(len(ranges), mixed))

    def _add_reach(self, ranges: Floats, sources: Sources, is_mixed: Bools) -> None:
        self.reach += ranges.T @ sources
        self.mixed_reach += (ranges.T * is_mixed) @ sources

    def joint_reach(self, rows: Rows) -> Floats:
        """(rows, margins, players): how far joint terms move when a row meets the extremes of the
        background. In a product, that may be far beyond their range in the background itself."""
        terms, count = self.replica.form.terms, len(rows.matrix)
        if terms is None or not terms.joint:
            return np.zeros((count, 1, 1))
        others, joint = self.background.table.matrix, slice(terms.players, None)
        jumps = np.zeros_like(rows.terms[:, joint])
        for player in self.playing[self.mixing]:
            columns = self.of_column == player
            own = np.nan_to_num(others[:, columns])
            extremes = others[np.union1d(own.argmin(axis=0), own.argmax(axis=0))]
            cells = np.where(columns, extremes[:, None], rows.table.matrix)
            met = self.replica.encode(Table(rows.table.schema, np.concatenate(cells))).terms[
                :, joint
            ]
            moves = np.abs(met.reshape(-1, *jumps.shape) - rows.terms[:, joint])
            jumps = np.fmax(jumps, moves.max(axis=0))
        return jumps.swapaxes(1, 2) @ terms.sources[joint][:, self.playing].toarray()

    def play(self, rows: Rows, visits: Orders, targets: Ints) -> tuple[Floats, Floats]:
        """Each pair of orders' gains in the (visits, targets) scores, and in the plain margins.

        They are (visits, targets or margins, players, PAIRS).
        """
        count, players = len(visits.rows), len(self.playing)
        gains = aligned((count, self.margins, players + 1, ORDERS), "f4")
        if False in self.groves:
            bounds = np.tile(np.array([[0], [players + 1]], "f4"), (count, 1, ORDERS))
            self._walk(False, rows, visits, bounds, np.empty((count, 0, ORDERS)), gains)
        if self.replica.form.terms is not None:
            own = rows.terms[visits.rows][:, None, self.playing]
            change = own - self.background.terms[visits.others][:, :, self.playing]
            pairs = gains.reshape(*gains.shape[:3], 2, PAIRS)
            pairs[:, :, :-1] += change.transpose(0, 3, 2, 1)[:, :, :, None].astype("f4", order="C")
        plain = (gains[:, :, :-1, :PAIRS] + gains[:, :, :-1, PAIRS:]) / 2
        if len(self.mixing):
            self._add_mixed(rows, visits, gains)

        path = np.empty((self.margins, count, players + 1, ORDERS))
        orders.climb(self.background.margins[visits.others], visits.steps, gains, path)
        scores = self.replica.form.scores(path.reshape(self.margins, -1).T)
        scores = scores.T.reshape(-1, *path.shape[1:])
        found = np.empty((targets.shape[1], count, players, PAIRS))
        for target, credited in zip(targets.T, found, strict=True):
            chosen = scores[0] if len(scores) == 1 else scores[target, np.arange(count)]
            orders.credit(np.ascontiguousarray(chosen, float), visits.steps, credited)
        return found.swapaxes(0, 1), plain

    def _walk(
        self, mixed: bool, rows: Rows, visits: Orders, bounds: Floats, values: Floats, gains: Floats
    ) -> Floats:
        """Add a grove's gains within a stretch, and return its margins at both ends."""
        ends = np.zeros((len(bounds), self.margins, 2, ORDERS), "f4")
        if mixed in self.groves:
            stretch = Stretch(bounds, self.features[: values.shape[1]], values, ends)
            both = rows.matrix, self.background.matrix
            orders.add_gains(*self.groves[mixed], both, visits, stretch, gains)
        return ends

    def _add_mixed(self, rows: Rows, visits: Orders, gains: Floats) -> None:
        count, players = len(visits.rows), len(self.playing)
        steps = visits.steps[:, self.mixing]
        turns = steps.argsort(axis=1)
        edges = np.pad(np.take_along_axis(steps, turns, 1), [(0, 0), (1, 1), (0, 0)])
        edges[:, -1] = players + 1
        own, others = visits.rows.repeat(ORDERS), np.tile(visits.others, 2).ravel()
        cells, ours = self.background.table.matrix[others], rows.table.matrix[own]
        last = None
        for turn in range(len(self.mixing) + 1):
            joining = self.mixing[turns[:, turn - 1]]  # (visits, ORDERS)
            if turn in (0, len(self.mixing)):
                source, picks = (rows, own) if turn else (self.background, others)
            else:
                np.copyto(cells, ours, where=self.of_column == self.playing[joining].reshape(-1, 1))
                source = self.replica.encode(Table(rows.table.schema, cells))
                picks = np.arange(len(own))
            values = source.matrix[:, self.features][picks].reshape(count, ORDERS, -1)
            bounds = edges[:, turn : turn + 2].copy()
            ends = self._walk(True, rows, visits, bounds, values.swapaxes(1, 2).copy(), gains)
            joint = source.terms[:, self.replica.form.n_inputs :].sum(axis=1)[picks]
            ends += joint.reshape(count, ORDERS, -1).swapaxes(1, 2)[:, :, None]
            if last is not None:
                at = np.arange(count)[:, None], slice(None), joining, np.arange(ORDERS)
                gains[at] += (ends[:, :, 0] - last).swapaxes(1, 2)
            last = ends[:, :, 1]


def form_sources(form: Form) -> list[Sources]:
    return [part.sources for part in (form.trees, form.terms) if part is not None]


def playing_players(form: Form) -> Ints:
    return np.flatnonzero(sum(part.sum(axis=0) for part in form_sources(form)))


def mixing_players(form: Form) -> Bools:
    """Those on which some mixed column or term depends."""
    mixed = (each[np.diff(each.indptr) > 1].sum(axis=0) for each in form_sources(form))
    return np.asarray(sum(mixed)) > 0
