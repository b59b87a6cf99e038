"""Results in a few lines."""

from typing import TYPE_CHECKING

from whybox.cli.terminal import say, show_bars, show_table
from whybox.report import wording
from whybox.report.digest import Digest

if TYPE_CHECKING:
    from whybox.evaluation.results import Judgement

MOST_FEATURES = 10


def show_digest(digest: Digest, seconds: float) -> None:
    facts, importance = wording.facts(digest), digest.importance()
    say(f"Explained {facts['Explained']}, in {seconds:.1f} s.", "bold")
    for heading in ("Method", "Compared with"):
        say(f"{heading}: {facts[heading]}.")
    say(wording.output(digest))
    show_bars(importance[:MOST_FEATURES], "mean |effect|")
    say(wording.accuracy(digest))
    reliable = f"Reliable: {digest.rows - digest.flagged:,} of {wording.count(digest.rows, 'row')}."
    say(reliable, "yellow" if digest.flagged else "green")
    for doubt, count in digest.doubts.most_common():
        say(f"  {count:,} flagged: {doubt}")


def show_judgement(result: "Judgement") -> None:
    say(result.headline, "bold")
    for sentence in result.sentences():
        say("{} {}{}".format(*sentence))
    say()
    for title, table in result.tables().items():
        say(title)
        show_table(table.reset_index())
    for note in result.notes:
        say(note, "dim")
