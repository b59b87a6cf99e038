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
HEADLINES = r"(?:^\|.*<!-- {} --> \|\n)+"  # a benchmark's rows of the README's table


def rewrite(page, pattern, replacement, flags):
    page.write_text(re.sub(pattern, replacement, page.read_text("utf-8"), flags=flags), "utf-8")


def publish(name, page, text, headlines):
    rewrite(page, PART.format(name), lambda part: f"{part[1]}{text}\n{part[3]}", re.S)
    rows = "".join(f"| {' | '.join(cells)} <!-- {name} --> |\n" for cells in headlines)
    rewrite(ROOT / "README.md", HEADLINES.format(name), lambda _: rows, re.M)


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
            text, headlines = pool.submit(measure, name).result()
        print(text, flush=True)
        publish(name, known[name], text, headlines)


if __name__ == "__main__":
    main(sys.argv[1:])
