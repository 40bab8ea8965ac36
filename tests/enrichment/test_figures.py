import numpy as np
from matplotlib.figure import Figure as Canvas

from gpuomics.results.colours import Palette
from gpuomics.results.drawing import _draw
from gpuomics.results.plots import NodeLinks, Ternary


def drawn(figure):
    axes = Canvas().add_subplot()
    _draw(figure, axes, Palette([figure]))
    return axes


def test_the_star_is_at_the_best_mixture():
    weights = np.array([(a, b, 4 - a - b) for a in range(5) for b in range(5 - a)]) / 4
    axes = drawn(Ternary("", "", "", "", ["x", "y", "z"], weights, weights[:, 1], "r", name=""))
    corner = next(text for text in axes.texts if text.get_text() == "y").get_position()
    np.testing.assert_allclose(axes.lines[0].get_xydata()[0], corner, atol=0.1)


def test_one_module_names_its_genes_and_several_are_numbered():
    edges = [("a", "b"), ("b", "c"), ("c", "d")]
    alone = drawn(NodeLinks("", "", "", "", dict.fromkeys("abcd", 1), edges, name=""))
    assert {text.get_text() for text in alone.texts} == set("abcd")
    both = drawn(NodeLinks("", "", "", "", {"a": 1, "b": 1, "c": 2, "d": 2}, edges, name=""))
    assert {text.get_text() for text in both.texts} == {"1", "2"}
