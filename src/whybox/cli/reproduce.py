"""`whybox reproduce`."""

from pathlib import Path
from typing import Annotated

from typer import Argument

from whybox.cli import options as o
from whybox.cli.options import option


def reproduce(
    study: Annotated[str, Argument(help="mias or mashap.")],
    out: Annotated[Path, option("--out -o", "DIR", "For the tables, figures and page.")],
    data: Annotated[
        Path | None, option("--data", "DIR", "The folder of the paper's datasets.")
    ] = None,
    only: Annotated[
        list[str] | None, option("--only", "PART", "Run one part, such as table3.")
    ] = None,
    quick: Annotated[bool, option("--quick", None, "A small run that needs no download.")] = False,
    dataset: Annotated[
        list[str] | None, option("--dataset", "NAME", "Use only this dataset.")
    ] = None,
    no_download: Annotated[
        bool, option("--no-download", None, "Never ask OpenML for a missing dataset.")
    ] = False,
    jobs: o.Jobs = None,
) -> None:
    """Run a paper's experiments again. A run that was stopped goes on where it was."""
    from whybox import studies
    from whybox.cli.terminal import say

    result = studies.reproduce(
        study, data, out, only, quick, datasets=dataset, download=not no_download, n_jobs=jobs
    )
    for line in str(result).splitlines():
        say(line)
