"""`whybox explain`: set up once, then stream the rows through the explainer to the outputs."""

import time
from collections.abc import Callable, Iterator, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from functools import partial
from typing import Any

import pandas as pd

from whybox.cli import terminal
from whybox.cli.dataset import CHUNK_CELLS, Dataset, find_column, open_dataset
from whybox.cli.inputs import Inputs, Outputs
from whybox.cli.models import load_model
from whybox.cli.summary import show_digest
from whybox.cli.writers import check_outputs, check_size, explanations_to
from whybox.core.errors import InputError, listed
from whybox.explaining.explainer import Explainer
from whybox.explaining.prepare import NoBackgroundError
from whybox.methods.protocol import Method
from whybox.report.digest import Digest
from whybox.results.explanation import Explanation
from whybox.results.storage import PREFIX

CONNECT_SECONDS = 10
TASKS_A_THREAD = 4


@dataclass(frozen=True)
class Reasons:
    count: int
    adverse: str
    reference: str | None

    @classmethod
    def of(cls, count: int | None, adverse: str, reference: str | None) -> "Reasons | None":
        if count is None and (adverse != "higher" or reference):
            raise InputError("--adverse and --reference word the reasons. Pass --reasons K too.")
        return None if count is None else cls(count, adverse, reference)

    def columns(self, e: Explanation) -> dict[str, Any]:
        reasons = e.reasons(self.count, adverse=self.adverse, reference=self.reference)
        return {f"{PREFIX}{name}": values.array for name, values in reasons.items()}


@dataclass(frozen=True)
class Job:
    model: str | None
    method: Method | None
    output: str
    target: str | None
    groups: Mapping[str, Sequence[str]]
    reasons: Reasons | None
    seed: int
    n_jobs: int | None
    scheduler: str | None


def run(job: Job, inputs: Inputs, outputs: Outputs) -> None:
    start = time.perf_counter()
    if (job.model is None) == (not inputs.outcomes):
        raise InputError("Give either --model FILE or --predictions COLUMN.")
    if job.reasons and not outputs.table:
        raise InputError("--reasons adds columns to the output. Name one with -o.")
    check_outputs(outputs, [inputs.data, inputs.background, job.model])
    with _cluster(job.scheduler) as client:
        with terminal.working("Reading"):
            model = None if job.model is None else load_model(job.model, inputs)
            dataset = open_dataset(inputs, model)
        if outputs.table:
            check_size(outputs.table, len(dataset.data), len(dataset.features))
        with terminal.working("Setting up"):
            explainer, notes = _set_up(job, model, dataset)
        with terminal.working("Explaining", len(dataset.data)) as advance:
            digest = _deliver(_explanations(explainer, dataset, client, advance), job, outputs)
    show_digest(digest, time.perf_counter() - start)
    terminal.say_notes(dataset.notes + notes)
    terminal.say(outputs.written() or "Pass -o FILE to keep the values.")


def _set_up(job: Job, model: Any, dataset: Dataset) -> tuple[Explainer, list[str]]:
    """An explainer that is the same as one library call on the whole file would make."""
    data, features = dataset.data, dataset.features
    groups = {
        name: [find_column(features, member) or member for member in members]
        for name, members in job.groups.items()
    }
    make = partial(
        Explainer,
        model,
        method=job.method or "auto",
        output=job.output,
        target=job.target,
        groups=groups,
        categorical=dataset.categorical,
        seed=job.seed,
        n_jobs=job.n_jobs,
    )
    background = None
    if dataset.background is not None:
        background, logged = _split(dataset.background.whole(), dataset)
        if model is not None:
            return make().fit(next(data.chunks(10_000)), background=background), []
        if logged is not None:
            return make(background, predictions=logged), []
    elif model is not None:
        try:
            return make().fit(next(data.chunks(1000))), []
        except NoBackgroundError:
            raise InputError(
                "These values say how a row differs from a background, and none was given. Pass "
                "--background FILE, such as the training data; naming DATA itself compares its "
                "rows with each other."
            ) from None
    rows, logged = _split(data.sample(job.seed), dataset)
    notes = _on_identifiers(rows) if model is None else []
    if len(rows) < len(data):
        use = "The surrogates learnt from" if model is None else "The background is"
        notes.append(f"{use} {len(rows):,} rows, drawn at random from all {len(data):,}.")
    return make(background).fit(rows, logged), notes


def _split(frame: pd.DataFrame, dataset: Dataset) -> tuple[pd.DataFrame, Any]:
    """The features, and the logged predictions if the frame has them."""
    names = dataset.outcomes
    if not names or not set(names) <= set(frame.columns):
        return frame[dataset.features], None
    return frame[dataset.features], frame[names[0] if len(names) == 1 else names]


def _on_identifiers(rows: pd.DataFrame) -> list[str]:
    """With a log, no model says which columns are features."""
    suspects = [
        name
        for name, values in rows.iloc[:10_000].items()
        if values.dtype.kind in "iuO" and len(values) >= 100 and values.is_unique
    ]
    advice = f"No two rows share a value of {listed(suspects)}. If it names them, pass it as --id."
    return [advice] if suspects else []


def _explanations(
    explainer: Explainer, dataset: Dataset, client: Any, advance: Callable[[int], None]
) -> Iterator[Explanation]:
    runner = explainer.runner
    size = max(1, CHUNK_CELLS // max(len(dataset.features), runner.cells_a_row))
    if client is None:
        for chunk in dataset.data.chunks(size):
            yield runner.explain(*_split(chunk, dataset), advance)
        return
    from whybox.explaining.engines.dask import explain_chunks

    tasks = TASKS_A_THREAD * max(1, sum(client.nthreads().values()))
    size = min(size, len(dataset.data) // tasks + 1)
    chunks = (_split(chunk, dataset) for chunk in dataset.data.chunks(size))
    for explanation in explain_chunks(explainer, chunks, client):
        advance(len(explanation))
        yield explanation


def _deliver(explanations: Iterator[Explanation], job: Job, outputs: Outputs) -> Digest:
    digest = Digest()
    with ExitStack() as stack:
        write = stack.enter_context(explanations_to(outputs.table)) if outputs.table else None

        def keep(explanation: Explanation) -> None:
            digest.add(explanation)
            if write:
                write(explanation, job.reasons.columns(explanation) if job.reasons else {})

        _one_step_behind(keep, explanations)
        if outputs.report:
            from whybox.report.html import write_report

            write_report(digest, outputs.report)
    return digest


def _one_step_behind(keep: Callable[[Explanation], None], parts: Iterator[Explanation]) -> None:
    """Keep each part on another thread, while the next is being computed."""
    with ThreadPoolExecutor(1) as pool:
        kept = pool.submit(keep, next(parts))
        for part in parts:
            kept.result()
            kept = pool.submit(keep, part)
        kept.result()


@contextmanager
def _cluster(address: str | None) -> Iterator[Any]:
    if address is None:
        yield None
        return
    try:
        from distributed import Client

        client = Client(address, timeout=CONNECT_SECONDS, set_as_default=False)
    except ImportError as error:
        raise InputError("--scheduler needs Dask. Run: pip install 'whybox[dask]'") from error
    except (OSError, ValueError) as error:
        raise InputError(
            f"No Dask scheduler answers at {address}. Start one, or check the address."
        ) from error
    with client:
        yield client
