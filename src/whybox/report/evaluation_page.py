"""The contents of an audit's or a comparison's page."""

from contextlib import suppress
from functools import partial
from typing import Any

from whybox.core.errors import InputError
from whybox.core.version import VERSION
from whybox.evaluation.results import Audit, Comparison, Judgement
from whybox.evaluation.verdict import FAIL, PASS
from whybox.report import canvas
from whybox.report.evaluation_plots import boxes, critical_difference, removal_curves
from whybox.report.html import picture

SHOWN_CURVES = 2


def contents(result: Judgement) -> dict[str, Any]:
    tables, figures, measures = result.tables(), {}, list(result.measures)
    if isinstance(result, Comparison):
        tables["What each method needs and gives (declared, not measured)"] = result.properties
        for metric in result.curves["metric"].unique()[:SHOWN_CURVES]:
            draw = partial(removal_curves, result.curves, metric)
            figures[f"The {metric.replace('_', ' ')} curve of each explainer"] = picture(draw, 3.6)
    elif len(result.scores):
        measures.insert(0, "spearman_abs")
    lines = len(result.summary.drop_duplicates([*result.keys, "explainer"]))
    for measure in measures:
        title = "rank correlation with the truth" if measure == "spearman_abs" else measure
        draw = partial(boxes, result, measure)
        figures[f"Each row's {title}"] = picture(draw, canvas.height_for(lines * 0.8))
    with suppress(InputError):  # too few rows to rank
        ranking = result.ranking()
        figures["Who ranks best, row by row"] = picture(
            partial(critical_difference, ranking), canvas.height_for(len(ranking.ranks) * 0.8 + 1)
        )
    return {
        "result": result,
        "is_audit": isinstance(result, Audit),
        "tables": tables,
        "figures": figures,
        "pass_from": PASS,
        "fail_under": FAIL,
        "version": VERSION,
    }
