"""What an explainer's values are said to be. An audit holds them to that."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Any, Literal, get_args

from whybox.core.errors import InputError, listed
from whybox.core.options import check_output
from whybox.core.players import Groups
from whybox.results.explanation import Explanation

Kind = Literal["shapley", "terms", "effects", "ranking", "reasons"]
GameName = Literal["background", "path"]
Direction = Literal["higher", "lower", "either"]


@dataclass(frozen=True)
class Claim:
    """What some values are said to be. The audit finds the best match for whatever is left out.

    Args:
        kind: "shapley" values, an additive model's own "terms", one-feature "effects", a
            "ranking" by size, or each row's top "reasons". By default, one of the first two.
        game: For Shapley values and reasons: against the "background", or the "path"-dependent
            game of trees.
        output: The scale, as in `explain`.
        target: The class, as in `explain`.
        groups: The columns behind each value or reason code that is not simply a column.
        adverse: Whether reasons push the output "higher", "lower", or "either" way.
        exact: True allows for rounding alone. False says that the values are sampled, even if
            most rows turn out exact.

    Examples:
        >>> from whybox import Claim
        >>> Claim("reasons", adverse="higher", groups={"R01": ["late_30", "late_60"]}).kind
        'reasons'
    """

    kind: Kind | None = None
    game: GameName | None = None
    output: str | None = None
    target: Any = None
    groups: Groups | None = None
    adverse: Direction | None = None
    exact: bool | None = None

    def __post_init__(self) -> None:
        for option, kinds in (("kind", Kind), ("game", GameName), ("adverse", Direction)):
            if (value := getattr(self, option)) not in (None, *get_args(kinds)):
                raise InputError(
                    f"A claim's {option} cannot be {value!r}. Choose {listed(get_args(kinds))}."
                )
        check_output(self.output or "auto")

    def completed(self, e: Explanation | None) -> "Claim":
        """With what an explanation itself declares in place of what the caller left out."""
        if e is None:
            return self
        record = e.record
        game: GameName = "path" if record.background_rows is None else "background"
        return replace(
            self,
            kind=self.kind or record.declaration.claim,
            game=self.game or game,
            groups=self.groups or record.groups or None,
            exact=(record.exact or None) if self.exact is None else self.exact,
        )


def claims_of(claims: Any, names: list[str]) -> dict[str, Claim]:
    """One for each explainer, from a mapping by name or from one claim for all."""
    claims = claims if isinstance(claims, Mapping) else dict.fromkeys(names, claims)
    if unknown := [name for name in claims if name not in names]:
        raise InputError(f"claims names {listed(unknown)}. Choose among {listed(names)}.")
    found = {name: claims.get(name) for name in names}
    return {name: each if isinstance(each, Claim) else Claim(each) for name, each in found.items()}
