"""Run the manual's examples, and write what they print and draw into the manual.

python -m docs.render [PAGE ...]

An example's output goes into the ```text block that directly follows it, if it has one. A shell
example is run only if it has. A page that shows `images/NAME.png` gets the NAME.png that its
examples save, or a picture of their NAME.html.
"""

import io
import os
import re
import shutil
import subprocess
import sys
from contextlib import chdir, redirect_stdout
from pathlib import Path
from tempfile import TemporaryDirectory
from textwrap import fill

ROOT = Path(__file__).resolve().parent.parent
EXAMPLE = re.compile(r"(^```(?:python|sh)\n(.*?)^```\n)(?:\n```text\n(.*?)^```\n)?", re.S | re.M)
PICTURE = re.compile(r"\]\(([\w./-]*images/[\w-]+\.png)\)")
WINDOW = {"width": 1000, "height": 1200}
WIDTH = 100  # letters
COLOURS = 64  # keeps a picture small


def render(page):
    namespace = {"__name__": "__main__"}

    def run(example):
        with redirect_stdout(io.StringIO()) as printed:
            if example[1].startswith("```python"):
                exec(compile(example[2], page.name, "exec"), namespace)
            elif example[3] is not None:
                print(subprocess.getoutput(f"({example[2]})"))
        lines = "".join(
            f"{wrapped(line.rstrip())}\n" for line in printed.getvalue().rstrip().splitlines()
        )
        return example[1] if example[3] is None else f"{example[1]}\n```text\n{lines}```\n"

    with TemporaryDirectory() as folder, chdir(folder):
        text = EXAMPLE.sub(run, page.read_text("utf-8"))
        for link in PICTURE.findall(text):
            made = Path(Path(link).name).resolve()
            if made.with_suffix(".html").exists():
                photograph(made.with_suffix(".html"), made)
            if made.exists():
                shrink(made, page.parent / link)
    page.write_text(text, "utf-8")


def wrapped(line):
    """Sentences are cut to the page's width. The lines of a table or a file stay whole."""
    return fill(line, WIDTH) if line.endswith(".") and "  " not in line else line


def photograph(report, picture):
    from playwright.sync_api import sync_playwright

    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=shutil.which("chromium"))
        tab = browser.new_page(viewport=WINDOW)
        tab.goto(report.as_uri())
        tab.wait_for_selector("[aria-busy=true]", state="detached")
        tab.screenshot(path=picture)


def shrink(picture, target):
    from PIL import Image

    target.parent.mkdir(exist_ok=True)
    with Image.open(picture) as whole:
        whole.convert("RGB").quantize(COLOURS, Image.Quantize.FASTOCTREE).save(
            target, optimize=True
        )


def main(names):
    path = os.pathsep.join([str(Path(sys.executable).parent), os.environ["PATH"]])
    os.environ.update(MPLBACKEND="agg", COLUMNS=str(WIDTH), PATH=path)
    import pandas as pd

    pd.set_option("display.width", WIDTH, "display.max_columns", 20, "display.max_colwidth", 90)
    everything = [ROOT / "README.md", *sorted((ROOT / "docs").rglob("*.md"))]
    for page in [Path(name).resolve() for name in names] or everything:
        print(page.relative_to(ROOT), flush=True)
        render(page)


if __name__ == "__main__":
    main(sys.argv[1:])
