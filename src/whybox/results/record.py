"""How an explanation was made: what its method declares, and what is needed to repeat it."""

from collections.abc import Mapping
from dataclasses import asdict, dataclass, field, fields
from typing import Any, Literal

from whybox.core.version import VERSION

ClaimKind = Literal["shapley", "terms", "effects", "ranking"]
PROPERTIES = ("translucency", "portability", "expressive_power")


@dataclass(frozen=True)
class Declaration:
    """What a method's values are. Reports, reasons and audits go by this, never by its name.

    Args:
        title: The method in a few words, for a report.
        meaning: What one value says, in a sentence or two.
        claim: What an audit holds the values to: "shapley" values, an additive model's own
            "terms", one-feature "effects", or only a "ranking" of the features.
        adds_up: Whether the values lead from the base value to the prediction.
        stand_in: Whether they lead to a surrogate's prediction instead, and leave a residual.
        slopes: Whether a value says what a change would do, not what the row's own value did.
        against: What a value is measured against, with {} for the background's name.
        without_background: What the rows are compared with when no background is given. None if
            the method needs one.
        takes_weights: Whether the method honours `Problem.weights`.
        translucency: How much of the model it looks into, in the terms of Messalas et al.
        portability: Which models it can explain.
        expressive_power: What form its explanations take.

    Examples:
        >>> from whybox import Declaration
        >>> Declaration("Coin toss", "An effect is a guess.", "ranking").needs_background
        True
    """

    title: str
    meaning: str
    claim: ClaimKind
    adds_up: bool = False
    stand_in: bool = False
    slopes: bool = False
    against: str = "{}"
    without_background: str | None = None
    takes_weights: bool = False
    translucency: str = "calls the model"
    portability: str = "any model"
    expressive_power: str = "one score a feature"

    @property
    def needs_background(self) -> bool:
        return self.without_background is None

    @property
    def properties(self) -> dict[str, str]:
        return {name: getattr(self, name) for name in PROPERTIES}


@dataclass(frozen=True)
class Record:
    """One set-up. Every explanation that comes from it shares this."""

    method: str
    declaration: Declaration
    options: Mapping[str, Any] = field(default_factory=dict)  # the method's settings
    model: str | None = None  # its class; None for a log
    target: str | None = None
    classes: list[str] | None = None  # of a classifier whose classes exclude each other
    groups: Mapping[str, list[str]] = field(default_factory=dict)
    categorical: list[str] = field(default_factory=list)
    background_rows: int | None = None
    background_weighted: bool = False
    background_is_log: bool = False
    seed: int = 0
    exact: bool = False
    probability_clip: float | None = None
    against: str | None = None  # the class whose score is subtracted, in words
    setup_model_rows: int = 0
    notes: list[str] = field(default_factory=list)  # for the user, such as why it was slow
    version: str = VERSION

    @property
    def compared_with(self) -> str:
        """The reference group, in words."""
        if self.background_rows is None:
            return self.declaration.without_background or "nothing"
        rows = f"{self.background_rows:,} row{'s' * (self.background_rows != 1)}"
        if self.background_is_log:
            return f"the log's {rows}"
        return f"a {'weighted ' * self.background_weighted}background of {rows}"

    def to_dict(self) -> dict[str, Any]:
        """As JSON can hold it."""
        return asdict(self)

    @classmethod
    def from_dict(cls, saved: Mapping[str, Any]) -> "Record":
        declaration = Declaration(**_known(Declaration, saved["declaration"]))
        return cls(**_known(cls, {**saved, "declaration": declaration}))


def _known(kind: Any, saved: Mapping[str, Any]) -> dict[str, Any]:
    """A later release may add fields without a new format."""
    return {each.name: saved[each.name] for each in fields(kind) if each.name in saved}
