import matplotlib
import numpy as np
import pytest
from matplotlib import pyplot
from matplotlib.figure import Figure

import whybox as wb
from tests.report.cases import awkward, explanation, three_classes

matplotlib.use("agg")


@pytest.fixture
def ax():
    return Figure((9, 5), dpi=30).add_subplot()


@pytest.fixture(autouse=True)
def close_figures():
    yield
    pyplot.close("all")


def spans(ax):
    return [(bar.get_x(), bar.get_x() + bar.get_width()) for bar in ax.patches]


def names(ax):
    return [text.get_text() for text in ax.get_yticklabels()]


def test_a_waterfall_runs_from_base_value_to_prediction(ax):
    e = explanation([[0.25, -3, 2, 0.5]], std_errors=np.full((1, 4), 0.5))
    assert e.plot(max_features=2, ax=ax) is ax
    assert spans(ax) == [(1, -2), (-2, 0), (0, 0.75)]
    assert names(ax) == ["x1 = -30", "x2 = 20", "2 more"]
    whiskers = ax.containers[1].lines[2][0].get_segments()
    np.testing.assert_allclose([line[:, 0] for line in whiskers], [[-2.98, -1.02], [-0.98, 0.98]])


@pytest.mark.parametrize("method", ["lime", "lpi"])
def test_values_that_do_not_add_up_are_not_chained(method, ax):
    explanation([[3, -2]], method=method).plot(ax=ax)
    assert spans(ax) == [(0, 3), (0, -2)]


def test_a_surrogates_residual_is_shown(ax):
    explanation([[3]], method="mashap", std_errors=None, predictions=np.array([6.0])).plot(ax=ax)
    assert spans(ax) == [(1, 4), (4, 6)] and names(ax)[-1] == "not explained"


def test_adverse_effects_have_one_colour_whichever_way_they_point():
    up, down = (explanation([[s]]).plot(adverse=way) for s, way in [(1, "higher"), (-1, "lower")])
    other = explanation([[-1]]).plot()
    colours = [ax.patches[0].get_facecolor() for ax in (up, down, other)]
    assert colours[0] == colours[1] != colours[2]


def test_bars_are_mean_sizes():
    ax = explanation([[1, -4], [-1, 2]]).plot("bar")
    assert spans(ax) == [(0, 3), (0, 1)] and names(ax) == ["x1", "x0"]


def test_scatters_hold_each_rows_value(ax):
    e = three_classes()
    points = e.plot(feature="b", target="y").collections[0].get_offsets()
    np.testing.assert_array_equal(points, np.column_stack([e.data["b"], e.values[:, 1, 1]]))
    e.plot("beeswarm", target="z", ax=ax)
    swarm = ax.collections[names(ax).index("a")].get_offsets()
    np.testing.assert_array_equal(swarm[:, 0], e.values[:, 0, 2])


def test_many_rows_are_thinned_and_it_says_so(ax):
    explanation(np.ones((10_000, 1))).plot(ax=ax)
    assert "3,000 of 10,000 rows" in ax.get_title("left")


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("kind", ["waterfall", "bar", "beeswarm", *range(6)])
def test_awkward_names_and_columns_are_drawn(kind):
    e = awkward()
    ax = e.plot(kind) if isinstance(kind, str) else e.plot(feature=e.feature_names[kind])
    ax.figure.draw_without_rendering()
    assert ax.get_position().width > 0.3


@pytest.mark.parametrize(
    ("options", "words"),
    [
        ({"kind": "pie"}, "'beeswarm'"),
        ({"row": 30}, "0 to 29"),
        ({"feature": "c"}, "'a', 'b'"),
        ({"target": "w"}, "'x', 'y', 'z'"),
        ({"kind": "bar", "row": 1}, "waterfall"),
        ({"max_features": 0}, "from 1"),
    ],
)
def test_bad_options_are_refused(options, words):
    with pytest.raises(wb.InputError, match=words):
        three_classes().plot(**options)


@pytest.mark.parametrize("kind", ["beeswarm", "bar", "waterfall", "scatter", "heatmap", "violin"])
def test_shaps_own_plots(kind):
    shap = pytest.importorskip("shap")
    e = awkward()
    e = explanation(e.values, e.data.set_axis(list("abcdef"), axis=1).assign(a=["u", "v"] * 20))
    theirs = e.to_shap()
    np.testing.assert_array_equal(theirs.values, e.values)
    parts = {"waterfall": [theirs[1]], "scatter": [theirs[:, "a"], theirs[:, "b"]]}
    for part in parts.get(kind, [theirs]):
        getattr(shap.plots, kind)(part, show=False)
    labels = [text.get_text() for ax in pyplot.gcf().axes for text in ax.get_yticklabels()]
    assert labels and (kind != "waterfall" or "v = a" in labels)


def test_to_shap_keeps_the_classes():
    pytest.importorskip("shap")
    e = three_classes()
    np.testing.assert_array_equal(e.to_shap()[:, :, "y"].values, e.values[..., 1])
