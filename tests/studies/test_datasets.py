import inspect
from dataclasses import replace
from urllib.error import URLError

import numpy as np
import pandas as pd
import pytest
import sklearn.datasets
from sklearn.utils import Bunch

import whybox as wb
from whybox.studies.datasets import Entry, Unavailable, load, manifest, printed

ENTRY = Entry("toy", "label", 3, 2, drop=["id"], openml={"data_id": 7})
FRAME = pd.DataFrame({"id": [1, 2, 3], "a": [0.5, 1, 2], "b": list("xyx"), "label": [0, 1, 0]})


@pytest.fixture
def openml(monkeypatch):
    """Stands in for the download, and holds callers to scikit-learn's signature."""
    signature = inspect.signature(sklearn.datasets.fetch_openml)

    def answer(frame):
        def fetch(**arguments):
            assert signature.bind(**arguments).arguments["as_frame"]
            if frame is None:
                raise URLError("no network")
            return Bunch(data=frame[["a", "b"]], target=frame["label"], details={"id": "7"})

        monkeypatch.setattr(sklearn.datasets, "fetch_openml", fetch)

    return answer


def test_manifest_has_the_papers_datasets(openml):
    mias, mashap = manifest("mias"), manifest("mashap")
    assert (len(mias), sum(entry.regression for entry in mias.values())) == (40, 20)
    shapes = printed("mashap", 1).set_index("dataset")
    assert {name: entry.features for name, entry in mashap.items()} == dict(shapes["features"])
    openml(None)
    for entry in (*mias.values(), *mashap.values()):
        if entry.bundled:
            assert load(entry, None, True).features.shape == (entry.rows, entry.features)
        else:
            with pytest.raises(Unavailable, match=f"Put {entry.name}.parquet"):
                load(entry, None, True)


def test_a_file_comes_before_a_download(tmp_path, openml):
    openml(FRAME)
    downloaded = load(ENTRY, tmp_path, True)
    assert downloaded.origin == "OpenML 7 (id unconfirmed)"
    with pytest.raises(Unavailable):
        load(ENTRY, tmp_path, False)
    FRAME.to_csv(tmp_path / "toy.csv", index=False)
    found = load(ENTRY, tmp_path, True)
    assert found.origin == "toy.csv"
    pd.testing.assert_frame_equal(found.features, downloaded.features)


def test_a_downloaded_target_is_moved_to_the_papers_units(openml):
    openml(FRAME)
    entry = replace(ENTRY, regression=True, offset=2)
    np.testing.assert_array_equal(
        load(entry, None, True).frame[ENTRY.target], FRAME[ENTRY.target] + 2
    )


def test_a_download_of_another_shape_is_not_used(openml):
    openml(FRAME[:2])
    with pytest.raises(Unavailable, match="shape"):
        load(ENTRY, None, True)


@pytest.mark.parametrize(
    ("frame", "message"),
    [(FRAME.drop(columns="label"), "lacks the column"), (FRAME.assign(c=1), "3 features")],
)
def test_a_wrong_file_is_refused(tmp_path, frame, message):
    frame.to_parquet(tmp_path / "toy.parquet")
    with pytest.raises(wb.InputError, match=message):
        load(ENTRY, tmp_path, False)
