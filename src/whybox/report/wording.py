"""An explanation in plain words. Each sentence holds for the method that it is said of."""

from collections.abc import Sequence

from whybox.report.digest import DRAWN_ROWS, EXTREME_ROWS, FLAGGED_ROWS, Digest
from whybox.report.text import shorten

LEADING_FEATURES = 3
NAME_LENGTH = 60

SCALES = {
    "log_odds": "Log-odds of 0 are an even chance, and each 0.7 more doubles the odds.",
    "probability": "A probability runs from 0 to 1, so an effect of 0.05 is 5 percentage points.",
    "margin": "The margin is the model's raw score for a class: higher favours that class.",
    "log": "This is the logarithm of the prediction, so each 0.7 more doubles the prediction.",
}


def headline(digest: Digest) -> str:
    importance = digest.importance()
    leaders = importance[importance > 0][:LEADING_FEATURES]
    if leaders.empty:
        return "No feature has any effect on these predictions."
    names = _in_prose([shorten(name, NAME_LENGTH) for name in leaders.index])
    subject = "This prediction depends" if digest.rows == 1 else "These predictions depend"
    return f"{subject} most on {names}."


def finding(digest: Digest) -> list[str]:
    """The headline, then how much that is, how exact it is, and how many rows are flagged."""
    importance = digest.importance()
    sentences = [headline(digest)]
    if (importance > 0).sum() > LEADING_FEATURES:
        share = importance[:LEADING_FEATURES].sum() / importance.sum()
        sentences.append(
            f"They carry {_percent(share)} of the effect of all {len(importance):,} features."
        )
    if digest.flagged:
        flags = (
            f"For {digest.flagged:,} of {count(digest.rows, 'row')}, the effects are not reliable."
        )
    else:
        flags = "No row is flagged as unreliable."
    return [*sentences, accuracy(digest), flags]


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


def meaning(digest: Digest) -> str:
    """What one value says, and whether a row's values add up."""
    return digest.sample.record.declaration.meaning


def output(digest: Digest) -> str:
    e = digest.sample
    words = f"The score explained is the {e.describe_output()}."
    if digest.all_classes:
        words = (
            f"The {e.output.replace('_', '-')} of every class is explained. The ranking of "
            "features averages them, and each row shows its highest-scoring class."
        )
    return f"{words} {SCALES.get(e.output, '')}".strip()


def selection(digest: Digest) -> str:
    """Which rows a page shows."""
    if len(digest.sample) == digest.rows:
        return "Every row is shown."
    flagged = ""
    if digest.flagged:
        which = f"the first {FLAGGED_ROWS} flagged rows"
        flagged = f" {which if digest.flagged > FLAGGED_ROWS else 'every flagged row'},"
    return (
        f"{len(digest.sample):,} of the {digest.rows:,} rows are shown: the {EXTREME_ROWS} highest "
        f"scores, the {EXTREME_ROWS} lowest,{flagged} and {DRAWN_ROWS} drawn at random, which may "
        "overlap. The finding and the ranking of features count every row."
    )


def facts(digest: Digest) -> dict[str, str]:
    """How the explanation was computed, by heading."""
    e, record = digest.sample, digest.sample.record
    options = record.options
    groups = [shorten(name, NAME_LENGTH) for name in record.groups]
    found = {
        "Method": record.declaration.title,
        "Model": record.model or "None: only a log of its predictions was given",
        "Explained": f"{count(digest.rows, 'row')}, {count(len(e.feature_names), 'feature')}",
        "Compared with": record.compared_with[0].upper() + record.compared_with[1:],
        "Notes": " ".join(record.notes),
        "Groups of columns": shorten(", ".join(groups), 2000),
        "Settings": ", ".join(f"{k} = {v}" for k, v in options.items() if v is not None),
        "Measured": ", ".join(f"{name} = {value:.3g}" for name, value in e.diagnostics.items()),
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
