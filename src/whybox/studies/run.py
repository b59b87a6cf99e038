"""One call that runs a study and writes its tables, figures and page."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass
from importlib import import_module
from os import PathLike
from pathlib import Path

import pandas as pd
from rich.console import Console
from rich.progress import MofNCompleteColumn, Progress, TimeElapsedColumn

from whybox.core.errors import InputError, listed
from whybox.core.options import check_jobs
from whybox.studies.datasets import MANIFEST, Dataset, Unavailable, load, manifest
from whybox.studies.design import Part, Section, Study
from whybox.studies.jobs import Job, run_jobs
from whybox.studies.page import write_files, write_index

STUDIES = ("mias", "mashap")
Names = str | Sequence[str] | None
Gathered = tuple[list[Dataset], dict[str, str]]  # those found, and advice on each one missing


@dataclass(frozen=True)
class Result:
    page: Path
    files: list[Path]  # the tables and figures
    missing: dict[str, str]  # for each dataset left out, how to get it
    reused: int  # how many jobs an earlier run had finished

    def __str__(self) -> str:
        lines = [f"Wrote {self.page} and {len(self.files)} tables and figures beside it."]
        if self.reused:
            lines.append(f"Took {self.reused} finished jobs from an earlier run.")
        if self.missing:
            lines.append(
                f"Missing datasets: {listed(self.missing)}. The page says how to get them."
            )
        return "\n".join(lines)


def reproduce(
    study: str,
    data: str | PathLike[str] | None,
    out: str | PathLike[str],
    only: Names = None,
    quick: bool = False,
    *,
    datasets: Names = None,
    download: bool = True,
    n_jobs: int | None = None,
    progress: bool = True,
) -> Result:
    """Run the study of one paper, and write a page with the paper's values beside ours.

    A run that was stopped resumes, unless its data, settings or software have changed.

    Args:
        study: "mias" or "mashap".
        data: A folder with a Parquet or CSV file for each dataset, or None.
        out: The folder to write to.
        only: The parts to run, such as "table3". All by default.
        quick: A small run on built-in data, in place of the paper's datasets.
        datasets: The datasets to use. All by default.
        download: Whether to ask OpenML for datasets that are not in `data`.
        n_jobs: Processes; one for each core by default.
        progress: Whether to show progress on stderr.
    """
    (name,) = _chosen([study], STUDIES, "study")
    check_jobs(n_jobs)
    design: Study = import_module(f"whybox.studies.{name}.study").STUDY
    parts = {part: design.parts[part] for part in _chosen(only, design.parts, "part")}
    found, missing = (
        _built_in(design, datasets) if quick else _gather(name, data, datasets, download)
    )
    needed = dict.fromkeys(each for part in parts.values() for each in part.experiments)
    jobs = {each: design.experiments[each](found, quick) for each in needed}
    if not any(jobs.values()):
        raise InputError(
            f"The datasets or packages for {listed(parts)} are missing. Try a quick run, or fill "
            f"the data folder as {MANIFEST} describes."
        )
    cache = _folder(Path(out) / "cache")
    reused = _finish([job for each in jobs.values() for job in each], cache, n_jobs or -1, progress)
    results = {
        each: [pd.read_parquet(job.path(cache)).assign(experiment=each) for job in own]
        for each, own in jobs.items()
    }
    sections = {key: _section(part, results) for key, part in parts.items()}
    written = [path for each in sections.values() for path in write_files(each, Path(out))]
    page = Path(out) / "index.html"
    write_index(page, study=design, quick=quick, sections=sections, datasets=found, missing=missing)
    return Result(page, written, missing, reused)


def _chosen(wanted: Names, known: Collection[str], kind: str) -> list[str]:
    names = [wanted] if isinstance(wanted, str) else wanted or known
    if unknown := [name for name in names if name not in known]:
        raise InputError(f"The {kind} {listed(unknown)} is unknown. Choose {listed(known, 40)}.")
    return [name for name in known if name in names]


def _built_in(study: Study, wanted: Names) -> Gathered:
    datasets = {dataset.name: dataset for dataset in study.quick_datasets()}
    return [datasets[name] for name in _chosen(wanted, datasets, "dataset")], {}


def _gather(
    study: str, data: str | PathLike[str] | None, wanted: Names, download: bool
) -> Gathered:
    folder = None if data is None else Path(data)
    if folder and not folder.is_dir():
        raise InputError(f"{folder} is not a folder. Name the one that holds the datasets.")
    entries, found, missing = manifest(study), [], {}
    for name in _chosen(wanted, entries, "dataset"):
        try:
            found.append(load(entries[name], folder, download))
        except Unavailable as advice:
            missing[name] = str(advice)
    return found, missing


def _folder(path: Path) -> Path:
    try:
        path.mkdir(parents=True, exist_ok=True)
    except OSError as error:
        raise InputError(f"{path} cannot be made ({error.strerror}). Write elsewhere.") from error
    return path


def _finish(jobs: list[Job], cache: Path, n_jobs: int, progress: bool) -> int:
    """Run the jobs that have no result yet, and count the others."""
    pending = [job for job in jobs if not job.path(cache).is_file()]
    reused = len(jobs) - len(pending)
    console = Console(stderr=True, quiet=not progress)
    columns = (*Progress.get_default_columns()[:2], MofNCompleteColumn(), TimeElapsedColumn())
    with Progress(*columns, console=console, disable=not console.is_terminal) as bar:
        task = bar.add_task("Running", total=len(jobs), completed=reused)
        for done, label in enumerate(run_jobs(pending, cache, n_jobs), reused + 1):
            bar.update(task, advance=1, description=f"{label:<44}")
            if not console.is_terminal:  # a log gets lines in place of the bar
                console.out(f"{done}/{len(jobs)} {label}", highlight=False)
    return reused


def _section(part: Part, results: dict[str, list[pd.DataFrame]]) -> Section:
    if tables := [table for each in part.experiments for table in results[each]]:
        return part.build(pd.concat(tables, ignore_index=True))
    return Section("Not run: a dataset or a package that it needs is missing.")
