"""An explanation in plain words. Each sentence holds for the method that it is said of."""

from collections.abc import Sequence

import numpy as np

from whybox.core.scale import Scale
from whybox.report.digest import EXTREME_ROWS, FLAGGED_ROWS, Digest, most_rows
from whybox.report.text import number, shorten, shorten_apart
from whybox.results.explanation import Explanation

LEADING_FEATURES = 3
NAME_LENGTH = 60


def headline(digest: Digest) -> str:
    leaders, reliable = digest.leaders(), digest.rows - digest.flagged
    if not reliable:
        return "No row's explanation is reliable, so no feature can be named as leading."
    rows = "this prediction" if digest.rows == 1 else "these predictions"
    if digest.is_mostly_flagged:
        rows = f"the {count(reliable, 'prediction')} with a reliable explanation"
    if leaders.empty:
        return f"No feature has a measurable effect on {rows}."
    names = shorten_apart(digest.importance().index, NAME_LENGTH)
    places = digest.importance().index.get_indexer(leaders.index[:LEADING_FEATURES])
    verb = "depends" if reliable == 1 else "depend"
    return f"{rows.capitalize()} {verb} most on {_in_prose([names[at] for at in places])}."


def finding(digest: Digest) -> list[str]:
    """The headline, then how much that is, how exact it is, and how many rows are flagged."""
    importance, leaders = digest.importance(), digest.leaders()
    sentences = [headline(digest)]
    if len(leaders) > LEADING_FEATURES and not digest.is_mostly_flagged:
        share = importance[leaders.index[:LEADING_FEATURES]].sum() / importance.sum()
        sentences.append(
            f"They carry {_percent(share)} of the effect of all {len(importance):,} features."
        )
    flags = f"For {digest.flagged:,} of {count(digest.rows, 'row')}, the effects are not reliable."
    clear = "No row is flagged as unreliable."
    return [*sentences, accuracy(digest), flags if digest.flagged else clear]


def accuracy(digest: Digest) -> str:
    e, error = digest.sample, digest.sampling_error
    if e.record.declaration.stand_in:
        return _stand_in_accuracy(digest)
    if error is None:
        return "The error of these effects is not known."
    if error == 0:
        return "The effects are exact."
    words = f"The effects are estimates, with a sampling error of {_percent(error)} of their size."
    if "local_r2" in e.row_diagnostics:
        words += (
            " They come from simple local models, which on average capture "
            f"{_percent(digest.mean_size('local_r2'))} of how the real one varies around a row."
        )
    return words


def output(digest: Digest) -> str:
    e = digest.sample
    words = f"The score explained is the {e.describe_output()}."
    if digest.all_classes:
        words = (
            f"The {Scale(e.output).words} of every class is explained. The ranking of "
            "features averages them, and each row shows its highest-scoring class."
        )
    return words if e.record.against else f"{words} {Scale(e.output).meaning}".strip()


def is_chance(e: Explanation) -> bool:
    """Whether a score can be given as a chance too."""
    return e.output == Scale.LOG_ODDS and not e.record.against


def baseline(digest: Digest) -> str:
    """What the rows are compared with, and that group's score."""
    e = digest.sample
    words, base = f"Each row is compared with {e.record.compared_with}.", e.base_values[0]
    is_shared = len(digest.targets) <= 1 and np.allclose(e.base_values, base, atol=0)
    if not (e.record.declaration.adds_up and is_shared):
        return words
    score = number(base, beside=digest.importance().iloc[0])
    if is_chance(e):
        score += f", which is a chance of {number(100 * Scale.LOG_ODDS.inverse(e.base_values)[0])}%"
    return f"{words} The average score there, the baseline, is {score}."


def selection(digest: Digest, shown: int) -> str:
    """Which rows a page holds."""
    if shown == digest.rows:
        return "Every row is on this page. Choose one to see all its features."
    left = f"{digest.rows - shown:,} of the {digest.rows:,} rows are left out of this table"
    if digest.named is not None:
        return f"{left}, which holds only those that were asked for."
    flagged = f", the first {min(FLAGGED_ROWS, digest.flagged)} flagged rows" * bool(digest.flagged)
    return (
        f"{left}, since a page holds {most_rows(digest.sample):,} at most. It has the "
        f"{EXTREME_ROWS} highest scores, the {EXTREME_ROWS} lowest{flagged} and "
        f"{len(digest.typical):,} rows drawn at random. To see others, write the report again and "
        "name them: rows=[...] in Python, or --report-row in the command."
    )


def facts(digest: Digest) -> dict[str, str]:
    """How the explanation was computed, by heading."""
    e, record = digest.sample, digest.sample.record
    groups = [shorten(name, NAME_LENGTH) for name in record.groups]
    options = [f"{name} = {value}" for name, value in record.options.items() if value is not None]
    measured = [f"{name.replace('_', ' ')} {value:.3g}" for name, value in e.diagnostics.items()]
    found = {
        "Method": record.declaration.title,
        "Model": record.model or "None: only a log of its predictions was given",
        "Explained": f"{count(digest.rows, 'row')}, {count(len(e.feature_names), 'feature')}",
        "Compared with": record.compared_with[0].upper() + record.compared_with[1:],
        "Notes": " ".join(record.notes),
        "Groups of columns": shorten(", ".join(groups), 2000),
        "Settings": ", ".join(options),
        "Measured": ", ".join(measured),
        "Rows sent to the model": f"{digest.model_rows:,}",
        "Seed": str(record.seed),
        "whybox version": record.version,
    }
    return {heading: text for heading, text in found.items() if text}


def count(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'' if number == 1 else 's'}"


def _stand_in_accuracy(digest: Digest) -> str:
    figures = digest.sample.diagnostics
    words = "The effects are those of a stand-in trained to imitate the model."
    if "held_out_r2" in figures:
        words += (
            f" On rows that it had not seen, it captures {_percent(figures['held_out_r2'])} "
            "of how the scores vary."
        )
    if "measured_error" in figures:
        error = _percent(figures["measured_error"])
        return f"{words} On some rows checked against the model, the effects are off by {error}."
    if digest.sample.record.model:
        return f"{words} How far they are from the model's own was not measured."
    return f"{words} Without the model, how far they are from its own cannot be measured."


def _percent(share: float) -> str:
    """Never rounded to none or to all."""
    if 0 < share < 0.01:
        return "under 1%"
    return "over 99%" if 0.99 < share < 1 else f"{max(share, 0):.0%}"


def _in_prose(items: Sequence[str]) -> str:
    return " and ".join(filter(None, [", ".join(items[:-1]), items[-1]]))
