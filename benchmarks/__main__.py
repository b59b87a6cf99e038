"""Run benchmarks, each in a process of its own, and rewrite their parts of docs/benchmarks.md.

python -m benchmarks [NAME ...]
"""

import multiprocessing
import re
import sys
from concurrent.futures import ProcessPoolExecutor

from benchmarks.harness import ROOT, measure
from benchmarks.machine import describe

PAGE = ROOT / "docs" / "benchmarks.md"
PART = r"(<!-- benchmark: ({}) -->\n).*?(<!-- end -->)"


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
