"""Exact pairwise interactions of trees against the peers."""

from threadpoolctl import threadpool_limits

from benchmarks.harness import Result
from benchmarks.tree_cases import GAMES, METHOD, Case, compared, forest, summary, xgboost_model

ROWS = 10_000


def run():
    with threadpool_limits(1):
        models = {
            "XGBoost, 50 trees of depth 6": xgboost_model(50, 6),
            "XGBoost, 2 trees of depth 10": xgboost_model(2, 10),
            "forest, 1 unpruned tree": forest(1),
        }
        cases = [Case(*each, game, interactions=True) for each in models.items() for game in GAMES]
        rows = [compared(case, ROWS, case.peers()) for case in cases]
    text = (
        f"{METHOD} The data is that of the tables above. shap has no interventional interactions. "
        f"Against the fastest peer, whybox is {summary(rows)}."
    )
    return [Result("Trees: interactions", text, rows)]
