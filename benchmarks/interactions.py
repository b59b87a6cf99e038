"""Exact pairwise interactions of trees against the peers."""

from threadpoolctl import threadpool_limits

from benchmarks.harness import Result
from benchmarks.tree_cases import (
    GAMES,
    Case,
    curve,
    forest,
    peer_curves,
    summary,
    table_row,
    xgboost_model,
)

ROWS, PEER_ROWS = 10_000, 30


def run():
    # Each model, and Woodelf's trees and rows.
    plans = [
        ("XGBoost, 100 trees of depth 6", xgboost_model(100, 6), (3, (ROWS,))),
        ("XGBoost, 10 trees of depth 10", xgboost_model(10, 10), (1, (ROWS,))),
        ("forest, 2 unpruned trees", forest(2), None),
    ]
    rows = []
    with threadpool_limits(1):
        for name, model, woodelf_plan in plans:
            for case in (Case(name, model, game, interactions=True) for game in GAMES):
                peers = peer_curves(case, PEER_ROWS, woodelf_plan)
                rows.append(table_row(case, ROWS, curve(case.whybox, (1, ROWS)), peers))
    text = (
        "Seconds on one thread with all set-up counted, on the data of the tree benchmark. A time "
        f"marked ~ is extrapolated from {PEER_ROWS} or more rows, or for Woodelf from a few "
        "typical trees. shap has no interventional interactions. Woodelf is left out on the "
        "forest, where it is too slow to time within this benchmark. "
        f"The speed-up over the fastest peer is {summary(rows)}."
    )
    return [Result("Trees: interactions", text, rows)]
