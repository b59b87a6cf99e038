"""Run benchmarks, each in a process of its own, and rewrite their parts of the manual.

python -m benchmarks [NAME ...]
"""

import multiprocessing
import re
import sys
from concurrent.futures import ProcessPoolExecutor

from benchmarks.harness import ROOT, measure

PAGES = [ROOT / "docs" / "benchmarks.md", *sorted((ROOT / "docs" / "benchmarks").glob("*.md"))]
PART = r"(<!-- benchmark: ({}) -->\n).*?(<!-- end -->)"


def rewrite(page, name, text):
    old = page.read_text(encoding="utf-8")
    new = re.sub(PART.format(name), lambda part: f"{part[1]}{text}\n{part[3]}", old, flags=re.S)
    page.write_text(new, encoding="utf-8")


def main(chosen):
    known = {
        name: page
        for page in PAGES
        for _, name, _ in re.findall(PART.format(r"\w+"), page.read_text("utf-8"), flags=re.S)
    }
    if set(chosen) - set(known):
        sys.exit(f"Choose among: {' '.join(known)}")
    for name in chosen or known:
        with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as pool:
            text = pool.submit(measure, name).result()
        print(text, flush=True)
        rewrite(known[name], name, text)


if __name__ == "__main__":
    main(sys.argv[1:])
