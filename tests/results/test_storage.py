import json
from dataclasses import fields, replace
from pathlib import Path

import numpy as np
import pandas as pd
import polars as pl
import pyarrow.parquet as pq
import pytest
from sklearn.ensemble import RandomForestClassifier

import whybox as wb
from tests.core.test_table import mixed_frame
from whybox.results.storage import saving

FORMAT_1 = Path(__file__).parent / "format_1"  # written by 0.1.0
RNG = np.random.default_rng(0)
X = pd.DataFrame(RNG.normal(size=(60, 3)), columns=["a", "b.c", "名"], index=np.arange(60) * 7)
FOREST = RandomForestClassifier(3, random_state=0).fit(X, RNG.choice(["x", "y", "z"], 60))
CASES = {
    "tree": lambda: wb.explain(FOREST, X),
    "all classes": lambda: wb.explain(FOREST, X, target="all", interactions=True),
    "groups": lambda: wb.explain(FOREST, X, groups={"g": ["a", "名"]}, interactions=True),
    "lime": lambda: wb.explain(FOREST, X, X, method=wb.Lime(n_samples=200)),
    "log": lambda: wb.explain(None, X, predictions=X.a),
    "dtypes": lambda: wb.explain(lambda X: X["int"], mixed_frame(), mixed_frame(), method="lpi"),
    "named index": lambda: wb.explain(FOREST, X.set_index([X.a, X.index.rename("id")])),
}


def assert_same(loaded, e):
    for field in fields(e):
        got, expected = getattr(loaded, field.name), getattr(e, field.name)
        if field.name == "data":
            text = {"object": "string"} if "object" in expected else {}
            pd.testing.assert_frame_equal(got.astype(text), expected.astype(text))
        else:
            np.testing.assert_equal(got, expected, err_msg=field.name)


@pytest.mark.parametrize("case", CASES)
def test_what_is_saved_loads_whole(case, tmp_path):
    e = CASES[case]()
    e.save(tmp_path / "e.parquet")
    assert_same(wb.load(tmp_path / "e.parquet"), e)


def test_polars_rows_keep_their_values(tmp_path):
    rows = pl.from_pandas(mixed_frame().drop(columns="codes"))
    wb.explain(lambda rows: rows["int"], rows, rows, method="lpi").save(tmp_path / "e.parquet")
    assert pl.from_pandas(wb.load(tmp_path / "e.parquet").data).rows() == rows.rows()


def test_any_reader_finds_each_feature_under_its_name(tmp_path):
    CASES["all classes"]().save(tmp_path / "all.parquet")
    assert len(pd.read_parquet(tmp_path / "all.parquet")["a"].iloc[0]) == 3
    e = CASES["tree"]()
    e.save(tmp_path / "e.parquet")
    pd.testing.assert_frame_equal(pd.read_parquet(tmp_path / "e.parquet")[X.columns], e.to_frame())


def test_parts_make_the_same_file_as_the_whole(tmp_path):
    explainer = wb.Explainer(FOREST, X, method=wb.Lime(n_samples=200))
    with saving(tmp_path / "e.parquet") as write:
        for part in (parts := [explainer(X[:25]), explainer(X[25:])]):
            write(part)
    spent = sum(part.model_rows for part in parts) - parts[0].record.setup_model_rows
    assert_same(wb.load(tmp_path / "e.parquet"), replace(explainer(X), model_rows=spent))


@pytest.mark.parametrize("path", sorted(FORMAT_1.iterdir()), ids=lambda path: path.stem)
def test_files_of_the_first_release_open_whole(path, tmp_path):
    e, table = wb.load(path), pq.read_table(path)
    about = json.loads(pq.read_metadata(path).metadata[b"whybox"])
    assert (e.method, e.output, e.model_rows) == (path.stem, about["output"], about["model_rows"])
    assert about["settings"].items() <= e.settings.items()
    assert e.index.tolist() == ["id0", "id1", "id2"]
    assert e.record.declaration.adds_up == (path.stem not in ("lime", "lpi"))
    assert e.record.declaration.slopes == (path.stem == "lime")
    e.save(tmp_path / "again.parquet")
    assert pq.read_table(tmp_path / "again.parquet").to_pydict() == table.to_pydict()
    e.report(tmp_path / "page.html")


def test_a_failed_write_leaves_the_earlier_file_and_nothing_else(tmp_path):
    e, path = CASES["tree"](), tmp_path / "e.parquet"
    e.save(path)
    with pytest.raises(KeyboardInterrupt), saving(path) as write:
        write(e[:5])
        raise KeyboardInterrupt
    assert list(tmp_path.iterdir()) == [path]
    assert_same(wb.load(path), e)


def test_damage_is_never_read_as_other_values(tmp_path):
    e, path = CASES["tree"](), tmp_path / "e.parquet"
    e.save(path)
    whole = np.frombuffer(path.read_bytes(), np.uint8)
    rng = np.random.default_rng(1)
    refused = 0
    for place in rng.integers(len(whole), size=150):
        damaged = whole.copy()
        damaged[place] ^= 1 << rng.integers(8)
        path.write_bytes(damaged[:place] if place % 5 == 0 else damaged)
        try:
            np.testing.assert_array_equal(wb.load(path).values, e.values)
        except wb.InputError:
            refused += 1
    assert refused > 50


def test_other_files_are_refused(tmp_path):
    path = tmp_path / "e.parquet"
    X.to_parquet(path)
    with pytest.raises(wb.InputError, match="holds no explanation"):
        wb.load(path)
    pq.write_table(
        pq.read_table(path).replace_schema_metadata({"whybox": json.dumps({"format": 2})}), path
    )
    with pytest.raises(wb.InputError, match="Upgrade whybox"):
        wb.load(path)
    with pytest.raises(wb.InputError, match="reserved"):
        replace(CASES["tree"](), feature_names=["whybox:target", "b", "c"]).save(path)


def test_bins_from_pd_cut_are_saved_as_their_text(tmp_path):
    rows = X.assign(a=pd.cut(X.a, 3))
    e = wb.explain(lambda rows: rows.a.cat.codes, rows, rows, method="lpi")
    e.save(tmp_path / "e.parquet")
    assert wb.load(tmp_path / "e.parquet").data.a.tolist() == [*map(str, rows.a)]


def test_columns_with_two_levels_load(tmp_path):
    rows = X.set_axis(pd.MultiIndex.from_product([["amount"], ["min", "mean", "max"]]), axis=1)
    e = wb.explain(lambda rows: rows.iloc[:, 0], rows, rows, method="lpi")
    e.save(tmp_path / "e.parquet")
    assert_same(wb.load(tmp_path / "e.parquet"), e)


def test_a_private_file_stays_private_when_a_later_part_needs_wider_types(tmp_path):
    path = tmp_path / "e.parquet"
    path.touch(0o600)
    mode, e = path.stat().st_mode, CASES["tree"]()
    with saving(path) as write:
        write(e[:1], {"note": [None]})
        write(e[1:2], {"note": ["text"]})
    assert path.stat().st_mode == mode
