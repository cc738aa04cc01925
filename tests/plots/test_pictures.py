import base64
import io
from html.parser import HTMLParser

import networkx
import numpy as np
import pytest
import scipy.sparse as sp
from matplotlib.figure import Figure
from matplotlib.image import imread
from sklearn.datasets import load_digits

import graphssl
from graphssl import plots
from graphssl.plots.style import class_colors
from graphssl.review.validation import Validation


@pytest.fixture(scope="module")
def digits():
    X, truth = load_digits(return_X_y=True)
    return graphssl.propagate(X, np.where(np.arange(len(X)) < 60, truth, -1)), truth


@pytest.fixture
def ax():
    return Figure().subplots()


def agreement(positions, truth):
    """How often a row's nearest on the map is of its own class."""
    return np.mean(truth[graphssl.nearest_neighbors(positions, 1).indices[:, 0]] == truth)


def test_the_map_keeps_classes_together_without_seeing_labels(digits):
    result, truth = digits
    positions = plots.map_positions(result.graph)
    assert agreement(positions, truth) > 0.95
    assert len(np.unique(positions, axis=0)) == len(truth)


def test_a_large_map_repeats_on_any_number_of_threads():
    random, truth = np.random.default_rng(0), np.arange(32_000) % 2
    ends = np.repeat(np.arange(len(truth)), 5)
    edges = np.column_stack([ends, 2 * random.integers(16_000, size=len(ends)) + ends % 2])
    first, second = (
        plots.map_positions(graphssl.Graph.from_edges(edges), n_jobs=n) for n in (1, 2)
    )
    np.testing.assert_array_equal(first, second)
    assert agreement(first, truth) > 0.95


def test_map_shows_class_confidence_and_given_labels(digits, ax):
    result, _ = digits
    dots, rings = plots.plot_map(result, ax=ax).collections
    positions, colors = np.asarray(dots.get_offsets()), dots.get_facecolors()[:, :3]
    assert sorted(map(tuple, rings.get_offsets())) == sorted(map(tuple, positions[:60]))
    np.testing.assert_allclose(colors[:60], class_colors(10)[result.codes[:60]], atol=1e-6)
    zeros = np.flatnonzero(result.codes == 0)
    assert np.corrcoef(colors[zeros].sum(axis=1), result.confidence[zeros])[0, 1] < -0.99


def test_many_rows_become_pixels_in_the_right_places(ax):
    n = 25_000
    positions = np.random.default_rng(0).random((n, 2))
    y = (positions[:, 1] > 0.5).astype(int)
    result = graphssl.propagate(graphssl.Graph(sp.eye_array(n, k=1)), y, "harmonic")
    image = plots.plot_map(result, positions, ax=ax).images[0]
    assert image.origin == "lower"
    for band, color in zip(
        (image.get_array()[:50], image.get_array()[-50:]), class_colors(2), strict=False
    ):
        assert np.abs(band[band[..., 3] > 0][:, :3] - color).max() < 1e-5
    with pytest.raises(ValueError, match="shape"):
        plots.plot_map(result, positions[1:], ax=ax)


def test_neighborhood_follows_the_strongest_ties(ax):
    edges = [("c", "near", 9), ("near", "beyond", 9), ("c", "far", 1), ("far", "x", 1)]
    result = graphssl.propagate(graphssl.Graph.from_edges(edges), {"beyond": "A", "x": "B"})
    plots.plot_neighborhood(result, "c", n=2, ax=ax)
    assert [text.get_text() for text in ax.texts] == ["c", "near", "beyond"]
    assert ax.get_title().startswith("c: A, confidence")


def test_confidence_counts_only_rows_that_had_no_label(digits, ax):
    result, _ = digits
    heights = [bar.get_height() for bar in plots.plot_confidence(result, ax=ax).patches]
    assert sum(heights) == 1797 - 60
    assert sum(heights[10:]) == np.sum(result.confidence[60:] >= 0.5)


def test_calibration_plots_the_share_that_was_right(ax):
    confidence = np.tile([0.9, 0.6], 20)
    correct = (confidence > 0.8) | (np.arange(40) < 10)
    plots.plot_calibration(Validation(0.6, correct=correct, confidence=confidence), ax=ax)
    np.testing.assert_allclose(ax.lines[-1].get_xydata(), [[0.6, 0.25], [0.9, 1]])
    with pytest.raises(ValueError, match="too few"):
        plots.plot_calibration(Validation(None, reason="too few"), ax=ax)


class Page(HTMLParser):
    def __init__(self, path):
        super().__init__()
        self.tags, self.sources, self.text = set(), [], []
        self.feed(path.read_text("utf-8"))

    def handle_starttag(self, tag, attrs):
        self.tags.add(tag)
        self.sources += [value for name, value in attrs if name in ("src", "href")]

    def handle_data(self, data):
        self.text.append(data)


def test_report_is_complete_and_self_contained(digits, tmp_path):
    result, _ = digits
    plots.write_report(result, tmp_path / "out.html")
    page = Page(tmp_path / "out.html")
    assert {"Suspect labels", "Rows to label next"} < set(page.text)
    assert f"{graphssl.validate(result).accuracy:.1%}" in page.text
    assert len(page.sources) == 4
    for source in page.sources:
        png = base64.b64decode(source.removeprefix("data:image/png;base64,"))
        assert imread(io.BytesIO(png)).std() > 0.05


@pytest.mark.filterwarnings("error")
def test_users_text_stays_text(tmp_path):
    names = ["<script>alert(1)</script>", r"_$\bad{$ 猫 &amp;"]
    G = networkx.Graph([("<b>", "<i>"), ("<i>", "<u>"), ("<s>", "<q>")])
    G.add_node("<a>")
    result = graphssl.propagate(G, dict(zip(["<b>", "<u>"], names, strict=True)))
    plots.write_report(result, tmp_path / "out.html", "</title><em>")
    page = Page(tmp_path / "out.html")
    assert not page.tags & {"script", "b", "i", "u", "s", "q", "a", "em"}
    assert {*names, "</title><em>", "<i>", "Left unknown"} < set(page.text)


def test_an_isolated_node_and_many_classes(ax):
    W = sp.block_diag([sp.eye_array(60, k=1), sp.csr_array((1, 1))])
    result = graphssl.propagate(graphssl.Graph(W), {2 * at: at for at in range(30)})
    assert plots.plot_neighborhood(result, 60, ax=ax).get_title() == "60: unknown, confidence 0.00"
    legend = plots.plot_map(result, ax=Figure().subplots()).get_legend()
    assert {"and 10 more", "unknown"} < {text.get_text() for text in legend.get_texts()}
