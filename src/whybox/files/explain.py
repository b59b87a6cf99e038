"""Explaining a file: set up once, then stream the rows through the explainer to the outputs."""

from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any

import pandas as pd

from whybox.core.errors import InputError, listed
from whybox.explaining.explainer import Explainer
from whybox.explaining.prepare import NoBackgroundError
from whybox.files.names import find_column
from whybox.files.read import InputTables
from whybox.files.rows import chunk_rows
from whybox.files.write import explanations_to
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


def set_up(model: Any, tables: InputTables, groups: Any, seed: int, **choices: Any) -> Explainer:
    """An explainer that is the same as one library call on the whole file would make."""
    data, features = tables.data, tables.features
    if not isinstance(groups, str):
        groups = {
            name: [find_column(features, member) or member for member in members]
            for name, members in groups.items()
        }
    make = partial(
        Explainer, model, groups=groups, categorical=tables.categorical, seed=seed, **choices
    )
    background, weights = tables.reference(seed)
    if model is not None:
        try:
            return make().fit(next(data.chunks(1000))[features], None, background, weights)
        except NoBackgroundError:
            raise InputError(
                "These values say how a row differs from a background, and none was given. Pass "
                "--background FILE, such as the training data; naming DATA itself compares its "
                "rows with each other."
            ) from None
    if background is not None and set(tables.outcomes) <= set(background):
        rows, logged = _split(background, tables)
        return make(rows, predictions=logged, background_weights=weights)
    frame = tables.held(data, seed)
    rows, logged = _split(frame, tables)
    tables.notes.extend(_on_identifiers(rows))
    if background is None and tables.weights:
        weights = frame[tables.weights]
    return make().fit(rows, logged, None if background is None else background[features], weights)


def _split(frame: pd.DataFrame, tables: InputTables) -> tuple[pd.DataFrame, Any]:
    """The features, and the logged predictions if the frame has them."""
    names = tables.outcomes
    if not names or not set(names) <= set(frame.columns):
        return frame[tables.features], None
    return frame[tables.features], frame[names[0] if len(names) == 1 else names]


def _on_identifiers(rows: pd.DataFrame) -> list[str]:
    """With a log, no model says which columns are features."""
    suspects = [
        name
        for name, values in rows.iloc[:10_000].items()
        if values.dtype.kind in "iuO" and len(values) >= 100 and values.is_unique
    ]
    advice = f"No two rows share a value of {listed(suspects)}. If it names them, pass it as --id."
    return [advice] if suspects else []


def explanations(
    explainer: Explainer, tables: InputTables, client: Any, advance: Callable[[int], None]
) -> Iterator[Explanation]:
    first = explainer(_split(next(tables.data.chunks(1)), tables)[0])
    cells = (first.values if first.interactions is None else first.interactions).size
    size = chunk_rows(max(len(tables.features), cells))
    if client is None:
        chunks = (chunk[tables.features + tables.outcomes] for chunk in tables.data.chunks(size))
        logged = tables.outcomes[0] if len(tables.outcomes) == 1 else tables.outcomes or None
        parts = explainer.stream(chunks, logged)
    else:
        from whybox.explaining.engines.dask import explain_chunks

        tasks = TASKS_A_THREAD * max(1, sum(client.nthreads().values()))
        size = min(size, len(tables.data) // tasks + 1)
        pairs = (_split(chunk, tables) for chunk in tables.data.chunks(size))
        parts = explain_chunks(explainer, pairs, client)
    for part in parts:
        advance(len(part))
        yield part


def deliver(
    parts: Iterator[Explanation], reasons: Reasons | None, out: Path | None, report: Path | None
) -> Digest:
    digest = Digest()
    with ExitStack() as stack:
        write = stack.enter_context(explanations_to(out)) if out else None

        def keep(explanation: Explanation) -> None:
            digest.add(explanation)
            if write:
                write(explanation, reasons.columns(explanation) if reasons else {})

        _one_step_behind(keep, parts)
        if report:
            from whybox.report.html import write_report

            write_report(digest, report)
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
def cluster(address: str | None) -> Iterator[Any]:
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
