"""What a study is made of: experiments that give tables of results, and parts that show them."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field

import pandas as pd
from matplotlib.figure import Figure

from whybox.studies.datasets import Dataset
from whybox.studies.jobs import Job


@dataclass(frozen=True, eq=False)
class Section:
    text: str
    shown: pd.DataFrame | None = None  # the table on the page
    tables: Mapping[str, pd.DataFrame] = field(default_factory=dict)  # by the name of the CSV file
    figures: Mapping[str, Figure] = field(default_factory=dict)


@dataclass(frozen=True)
class Part:
    title: str
    experiments: tuple[str, ...]
    build: Callable[[pd.DataFrame], Section]  # from their results, with a column "experiment"


@dataclass(frozen=True, eq=False)
class Study:
    title: str
    notes: Sequence[str]  # how the run departs from the paper
    experiments: Mapping[str, Callable[[Sequence[Dataset], bool], list[Job]]]  # (datasets, quick)
    parts: Mapping[str, Part]
    quick_datasets: Callable[[], list[Dataset]]
