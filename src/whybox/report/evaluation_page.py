"""The contents of an audit's or a comparison's page."""

from base64 import b64encode
from collections.abc import Callable
from contextlib import suppress
from functools import partial
from io import BytesIO
from typing import Any

from matplotlib.figure import Figure

from whybox.core.errors import InputError
from whybox.core.version import VERSION
from whybox.evaluation.results import FAIL, PASS, Audit, Comparison, Judgement
from whybox.report import canvas
from whybox.report.evaluation_plots import boxes, critical_difference, removal_curves
from whybox.report.wording import count

SHOWN_CURVES = 2
DOTS_AN_INCH = 130


def contents(result: Judgement) -> dict[str, Any]:
    assert isinstance(result, Audit | Comparison)
    tables, figures = result.tables(), {}
    if isinstance(result, Audit):
        lines = result.scores.groupby(["model", "explainer"]).ngroups * 1.2
        figures["How well each row's features are ranked"] = _picture(
            partial(boxes, result.scores), canvas.height_for(lines)
        )
    else:
        tables["What each method needs and gives (declared, not measured)"] = result.properties
        for metric in result.curves["metric"].unique()[:SHOWN_CURVES]:
            draw = partial(removal_curves, result.curves, metric)
            figures[f"The {metric.replace('_', ' ')} curve of each explainer"] = _picture(draw, 3.6)
    with suppress(InputError):  # too few rows to rank
        ranking = result.ranking()
        figures["Who ranks best, row by row"] = _picture(
            partial(critical_difference, ranking), canvas.height_for(len(ranking.ranks) * 0.8 + 1)
        )
    return {
        "result": result,
        "is_audit": isinstance(result, Audit),
        "headline": _headline(result),
        "judged": count(result.rows.shape[0], "row"),
        "tables": tables,
        "figures": figures,
        "pass_from": PASS,
        "fail_under": FAIL,
        "version": VERSION,
    }


def _headline(result: Judgement) -> str:
    total, failing = len(result.verdicts), len(result.failing())
    test = (
        "the check against a known truth"
        if isinstance(result, Audit)
        else "the check of faithfulness"
    )
    if total == 1:
        return f"The explainer {'does not pass' if failing else 'passes'} {test}."
    if failing:
        return (
            f"{failing} of {total} explainers {'does' if failing == 1 else 'do'} not pass {test}."
        )
    return f"{'Both' if total == 2 else f'All {total}'} explainers pass {test}."


def _picture(draw: Callable[[Any], object], height: float) -> str:
    """A plot as a data URL. A bitmap's size does not grow with the rows."""
    figure = Figure((canvas.WIDTH, height), layout="constrained")
    draw(figure.add_subplot())
    picture = BytesIO()
    figure.savefig(picture, format="png", dpi=DOTS_AN_INCH)
    return f"data:image/png;base64,{b64encode(picture.getvalue()).decode()}"
