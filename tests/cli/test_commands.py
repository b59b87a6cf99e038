"""The commands beside `explain`."""

import subprocess
import sys
from pathlib import Path

import joblib
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from sklearn.datasets import load_diabetes
from sklearn.linear_model import Ridge

import whybox as wb

AUDIT = "audit rows.csv --model ridge.pkl --allow-pickle --id key --rows 20 --background rows.csv"
COMPARE = "compare rows.csv --model model.txt --id key --rows 20 --background rows.csv"


@pytest.fixture
def diabetes():
    X, y = load_diabetes(return_X_y=True, as_frame=True)
    X, y = X[:80].rename_axis("key"), y[:80]
    X.assign(outcome=y).to_csv("rows.csv")
    return X, y


def test_help_and_version_import_nothing_heavy():
    code = (
        "import sys; from whybox.cli.launch import run\n"
        "for line in (['--version'], [], ['explain', '--help']): assert run(line) == 0\n"
        "assert not {'numpy', 'pandas', 'pyarrow', 'duckdb'} & set(sys.modules)"
    )
    printed = subprocess.check_output([sys.executable, "-c", code], text=True)
    assert printed.startswith(f"whybox {wb.__version__}\n") and "--predictions" in printed


def test_audit_gives_the_librarys_scores(whybox, diabetes):
    options = "--model linear --method lpi --fail-under 0.9 -o out.csv --report out.html"
    printed = whybox(f"audit rows.csv --target outcome --id key {options}")
    expected = wb.audit(*diabetes, ["lpi"], models="linear")
    assert_allclose(pd.read_csv("out.csv")["cosine"], expected.scores["cosine"], atol=1e-9)
    assert "lpi passes" in printed and Path("out.html").exists()


def test_audit_gates_on_attributions_from_files(whybox, diabetes):
    X, y = diabetes
    model = Ridge().fit(X, y)
    joblib.dump(model, "ridge.pkl")
    right = (X - X.mean()) * model.coef_
    right.iloc[::-1, ::-1].assign(note="shuffled").to_csv("right.csv")
    (-right).to_parquet("wrong.parquet")
    assert "right passes" in whybox(f"{AUDIT} --attributions right.csv --fail-under 0.99")
    ended = whybox.run(f"{AUDIT} --attributions theirs=wrong.parquet --fail-under 0.7")
    assert ended.status == 1 and "Under 0.7: 'theirs'" in ended.out
    assert "change the input" in whybox.error(f"{AUDIT} --attributions right.csv -o right.csv")


def test_audit_takes_weights_claims_and_reason_codes(whybox, diabetes):
    X, y = diabetes
    model, weights = Ridge().fit(X, y), X.index % 3
    joblib.dump(model, "ridge.pkl")
    X.assign(count=weights).to_csv("weighted.csv")
    right = (X - X.mul(weights, axis=0).sum() / sum(weights)) * model.coef_
    right.to_csv("right.csv")
    (right**3).to_csv("cubed.csv")
    grouped = right.drop(columns=["s1", "s2"]).assign(R1=right["s1"] + right["s2"])
    grouped.idxmax(axis=1).where(grouped.max(axis=1) > 0).rename("reason").to_csv("codes.csv")
    weighted = "--background weighted.csv --background-weights count --fail-under 0.9"
    assert "right fails" in whybox(f"{AUDIT} --attributions right.csv")
    given = "--attributions right.csv --attributions cubed.csv --claim cubed=ranking"
    assert "Both explainers pass" in whybox(f"{AUDIT} {weighted} {given}")
    given = "--attributions codes.csv --group R1=s1,s2"
    assert "codes passes" in whybox(f"{AUDIT} {weighted} {given}")
    compare = AUDIT.replace("audit", "compare")
    assert "weighted background" in whybox(f"{compare} {weighted} --attributions right.csv")


def test_audit_holds_reasons_to_their_direction(whybox, files):
    given = "rows.csv --model model.txt --id key --background rows.csv"
    for name in ("ours.csv", "ours.parquet"):
        whybox(f"explain {given} --reasons 3 --adverse higher --forbidden age -o {name}")
        line = f"audit {given} --attributions {name} --claim reasons --exact --adverse"
        assert "ours passes. Judged as reasons (3 a row)" in whybox(f"{line} higher")
        assert "ours fails" in whybox(f"{line} lower")
    assert "Choose 'higher'" in whybox.error(f"{line} up")
    ended = whybox.run(f"audit {given} --attributions ours.csv")
    assert "ours passes" in ended.out and "were not judged" in ended.out + ended.err


def test_audit_takes_a_function(whybox, diabetes):
    Path("scoring.py").write_text("def raw(model, X):\n    return X")
    line = "audit rows.csv --target outcome --id key --model linear --method scoring:raw"
    assert "scoring:raw fails" in whybox(line)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ("", "--target"),
        ("--target other", "column 'other'"),
        ("--target outcome --attributions rows.csv", "Give its file as --model"),
        ("--target outcome --model forest", "'forest' is unknown"),
        ("--target outcome --fail-under 70", "from -1 to 1"),
    ],
)
def test_audit_mistakes(whybox, diabetes, options, message):
    assert message in whybox.error(f"audit rows.csv {options}")


def test_compare_reads_what_explain_wrote(whybox, files):
    for name in ("a.parquet", "b.csv"):
        whybox(f"explain rows.csv --model model.txt --id key --background rows.csv -o {name}")
    given = "--attributions a.parquet --attributions b.csv --method tree --target late"
    printed = whybox(f"{COMPARE} {given} --fail-under 0.5 -o out.parquet --report out.html")
    scores = pd.read_parquet("out.parquet").set_index(["explainer", "row"])
    assert_allclose(scores.loc["a"], scores.loc["tree"], atol=1e-9)
    assert_allclose(scores.loc["b"], scores.loc["tree"], atol=1e-9)
    assert "Faithfulness" in printed


def test_demo(whybox):
    printed = whybox("demo --report demo.html")
    verdicts = {line.split()[0]: line.split() for line in printed.splitlines() if line.strip()}
    assert "pass" in verdicts["kernel"] and "fail" in verdicts["columns"]
    assert "body mass index" in Path("demo.html").read_text(encoding="utf-8")


def test_reproduce(whybox):
    printed = whybox("reproduce mias --quick --only motivating --jobs 1 --out study")
    assert Path("study/index.html").exists() and "index.html" in printed
    assert "table3" in whybox.error("reproduce mias --quick --only none --out study")
