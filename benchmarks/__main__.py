"""Run benchmarks, each in a process of its own, and rewrite their parts of docs/benchmarks.md.

python -m benchmarks [NAME ...]
"""

import multiprocessing
import re
import sys
from concurrent.futures import ProcessPoolExecutor
from importlib import import_module

from benchmarks.harness import ROOT
from benchmarks.machine import describe

PAGE = ROOT / "docs" / "benchmarks.md"
PART = r"(<!-- benchmark: ({}) -->\n).*?(<!-- end -->)"


def cell(value):
    if isinstance(value, float):
        return "" if value != value else f"{value:,.0f}" if abs(value) >= 1000 else f"{value:.3g}"
    if isinstance(value, int) and not isinstance(value, bool):
        return f"{value:,}"
    return "" if value is None else str(value)


def markdown(result):
    columns = list(dict.fromkeys(name for row in result.rows for name in row))
    body = [[cell(row.get(name)) for name in columns] for row in result.rows]
    lines = [columns, ["---"] * len(columns), *body] if body else []
    table = "".join(f"| {' | '.join(line)} |\n" for line in lines)
    return f"### {result.title}\n\n{result.text}\n\n{table}"


def measure(name):
    return "\n".join(map(markdown, import_module(f"benchmarks.{name}").run()))


def rewrite(name, text):
    page = PAGE.read_text(encoding="utf-8")
    page = re.sub(PART.format(name), lambda part: f"{part[1]}{text}\n{part[3]}", page, flags=re.S)
    PAGE.write_text(page, encoding="utf-8")


def main(chosen):
    parts = re.findall(PART.format(r"\w+"), PAGE.read_text(encoding="utf-8"), flags=re.S)
    known = [name for _, name, _ in parts if name != "machine"]
    if set(chosen) - set(known):
        sys.exit(f"Choose among: {' '.join(known)}")
    rewrite("machine", describe())
    for name in chosen or known:
        with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as pool:
            text = pool.submit(measure, name).result()
        print(text, flush=True)
        rewrite(name, text)


if __name__ == "__main__":
    main(sys.argv[1:])
