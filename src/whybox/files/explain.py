"""A file's rows, streamed through an explainer to the outputs."""

import time
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import ExitStack
from dataclasses import dataclass, replace
from functools import partial
from operator import itemgetter
from pathlib import Path
from typing import TYPE_CHECKING, Any

import pandas as pd
import pyarrow as pa

from whybox.explaining.explainer import Explainer
from whybox.files.cluster import task_rows, workers_see
from whybox.files.read import InputTables
from whybox.files.resume import KeptChunks, kept_beside, stamps
from whybox.files.rows import FileRows, chunk_rows
from whybox.files.write import explanations_to, is_parquet, tables_to
from whybox.report.adverse import towards
from whybox.report.digest import Digest
from whybox.results.explanation import Explanation
from whybox.results.storage import PREFIX, load

if TYPE_CHECKING:
    from distributed import Client

FIRST_ROWS, CHUNK_SECONDS = 64, 2
Task = tuple[Any, ...]  # the position of its first row, then its rows unless a worker reads them


@dataclass(frozen=True)
class Delivery:
    """What is made of the explanations."""

    out: Path | None = None
    long: Path | None = None  # for the reasons, one to a line
    report: Path | None = None
    report_rows: Sequence[str] | None = None
    adverse: str | None = None
    reasons: Mapping[str, Any] | None = None  # the other arguments of `Explanation.reasons`

    @property
    def wording(self) -> list[Path]:
        return [path] if self.reasons and (path := self.reasons["wording"]) else []

    def columns(self, e: Explanation) -> dict[str, Any]:
        if self.reasons is None:
            return {}
        reasons = e.reasons(adverse=self.adverse, **self.reasons)
        return {f"{PREFIX}{name}": values.array for name, values in reasons.items()}

    def lines(self, e: Explanation) -> pa.Table:
        lines = e.reasons(adverse=self.adverse, long=True, **self.reasons or {})
        ids = [name or f"row{level or ''}" for level, name in enumerate(lines.index.names)]
        ids = [f"{PREFIX}{name}" if name in lines else name for name in ids]
        return pa.Table.from_pandas(lines.reset_index(names=ids), preserve_index=False)

    def shown(self, e: Explanation) -> Explanation:
        return towards(e, self.adverse)[0] if self.report and self.adverse else e

    def digest(self, start: int = 0) -> Digest:
        return Digest(self.report_rows if self.report else (), start)


@dataclass(frozen=True)
class FileRun:
    explainer: Explainer
    first: Explanation  # of the first few rows
    tables: InputTables
    delivery: Delivery
    client: "Client | None"
    advance: Callable[[int], object]

    def finish(self, choices: object) -> Digest:
        """`choices` stands for the model and how files are read. A stopped run must share it."""
        delivery, digest = self.delivery, self.delivery.digest()
        delivery.columns(delivery.shown(self.first))  # a wrong option is refused before the work
        with ExitStack() as stack:
            kept = self._kept(stack, choices)
            folder = self._shared_folder(kept)
            out, long = None if folder else delivery.out, delivery.long
            write = out and stack.enter_context(explanations_to(out, bool(self.tables.data.ids)))
            write_long = long and stack.enter_context(tables_to(long))

            def deliver(e: Explanation) -> None:
                digest.add(delivery.shown(e))
                if write:
                    write(e, delivery.columns(e))
                if write_long:
                    write_long(delivery.lines(e))

            def keep(e: Explanation) -> None:
                if kept and kept.rows + len(e) < len(self.tables.data):
                    kept.save(kept.rows, e, delivery.columns(e) if self.client else None)
                    kept.count(len(e))
                deliver(e)

            for e in kept.replayed(self.first) if kept else ():
                deliver(e)
            if start := digest.rows:
                self.tables.notes.append(f"Went on from a stopped run, after row {start:,}.")
                self.advance(start)
            if kept and folder:
                for later in self._streamed(start, partial(_written, kept, delivery)):
                    digest.merge(later)
                    part = kept.count(later.rows)
                    if write_long:
                        write_long(delivery.lines(load(part)))
                    self.advance(later.rows)
            else:
                _one_step_behind(keep, self._streamed(start), self.advance)
            if delivery.report:
                from whybox.report.html import write_report

                source = self.tables.data.source.path.name
                write_report(digest, delivery.report, adverse=delivery.adverse, source=source)
            if kept and folder:
                kept.publish(folder)
        return digest

    def _kept(self, stack: ExitStack, choices: object) -> KeptChunks | None:
        delivery, tables = self.delivery, self.tables
        if not (outputs := [*filter(None, (delivery.out, delivery.long, delivery.report))]):
            return None
        files = [p for rows in (tables.data, tables.background) if rows for p in rows.source.files]
        # A cluster's chunks may become the output, so they hold the reasons too.
        worded = self.client and (delivery.adverse, delivery.reasons, stamps(delivery.wording))
        run = (choices, replace(self.first.record, setup_model_rows=0), stamps(files), worded)
        shared = bool(self.client and delivery.out and is_parquet(delivery.out))
        return stack.enter_context(kept_beside(outputs, run, shared))

    def _shared_folder(self, kept: KeptChunks | None) -> Path | None:
        """The output, if the workers are to write it."""
        if not (self.client and kept and (out := self.delivery.out) and is_parquet(out)):
            return None
        if workers_see(self.client, [kept.mark, *self.delivery.wording]):
            return out
        self.tables.notes.append(f"The workers cannot see {out}, so it was written from here.")
        return None

    def _streamed(self, start: int, then: Any = None) -> Iterator[Any]:
        data, client = self.tables.data, self.client
        stream = partial(self.explainer.stream, predictions=self.tables.logged)
        size = chunk_rows(max(len(data.columns), self.explainer.cells_a_row))
        if client is None:
            return stream(_paced(data.chunks(size, start), start))
        size = min(size, task_rows(client, len(data)))
        stream, starts = partial(stream, client=client, then=then), range(start, len(data), size)
        if data.source.is_text or not workers_see(client, data.source.files):
            return stream(zip(starts, data.chunks(size, start), strict=True), read=itemgetter(1))
        return stream(zip(starts), read=partial(_read, data, size))


def _paced(frames: Iterable[pd.DataFrame], done: int) -> Iterator[pd.DataFrame]:
    """The same rows, in chunks that grow until each takes seconds: a stop then loses little."""
    size = FIRST_ROWS
    for frame in frames:
        while len(frame):
            began, chunk, frame = time.monotonic(), frame.iloc[:size], frame.iloc[size:]
            yield chunk
            done += len(chunk)
            is_quick = len(chunk) == size and time.monotonic() - began < CHUNK_SECONDS
            # The second bound is for a model whose every call is slow, however few its rows.
            size = max(4 * size if is_quick else size, done // 64)


def _read(data: FileRows, size: int, task: Task) -> pd.DataFrame:
    return next(data.chunks(size, task[0]))


def _written(kept: KeptChunks, delivery: Delivery, task: Task, e: Explanation) -> Digest:
    kept.save(task[0], e, delivery.columns(e))
    digest = delivery.digest(task[0])
    digest.add(delivery.shown(e))
    return digest


def _one_step_behind(
    keep: Callable[[Explanation], None],
    parts: Iterable[Explanation],
    advance: Callable[[int], object],
) -> None:
    """Keep each part on another thread, while the next is being computed."""
    with ThreadPoolExecutor(1) as pool:
        last: Future[Any] = pool.submit(int)
        for part in parts:
            last.result()
            last = pool.submit(keep, part)
            advance(len(part))
        last.result()
