import numpy as np
import pandas as pd
import pytest
from scipy.stats import hypergeom
from sklearn.linear_model import LogisticRegression

import gpuomics as go
from gpuomics.analyses.prioritize import embedding, network_scores
from gpuomics.analyses.prioritize.network_scores import Network
from gpuomics.io.annotations.gene_sets import read_edges, read_gene_sets
from gpuomics.io.annotations.lists import read_identifiers
from gpuomics.stats.calibration import calibration_error, cross_validated_probability


@pytest.fixture(scope="module")
def graph():
    """A network, its dense weights, and two lists of seeds."""
    rng = np.random.default_rng(0)
    ends, weights = rng.integers(30, size=(120, 2)), rng.random(120)
    dense = np.zeros((30, 30))
    np.maximum.at(dense, (ends.ravel(), ends[:, ::-1].ravel()), weights.repeat(2))
    np.fill_diagonal(dense, 0)
    edges = pd.DataFrame(ends, columns=["a", "b"]).map("P{:02}".format).assign(weight=weights)
    return Network.of_edges(edges), dense, rng.random((2, 30)) < 0.3


def test_maxlink_counts_confident_links_to_seeds(graph):
    network, dense, seeds = graph
    linked = (dense >= 0.5).astype(int)
    links, p = network_scores.maxlink(network.at_least(0.5), seeds)
    assert (links == seeds @ linked).all()
    for node in range(30):
        others = np.delete(seeds[1], node).sum()
        tail = hypergeom(29, others, linked[node].sum()).pmf(np.arange(links[1, node], 30)).sum()
        assert p[1, node] == pytest.approx(tail)


def test_the_walk_reaches_its_fixed_point(graph):
    network, dense, seeds = graph
    seeds = np.concatenate([np.roll(seeds, shift, axis=1) for shift in range(9)])
    start = (seeds / seeds.sum(axis=1, keepdims=True)).T
    expected = np.linalg.solve(np.eye(30) - dense / dense.sum(axis=0) / 2, start / 2).T
    np.testing.assert_allclose(network_scores.random_walk(network, seeds), expected, atol=1e-9)


def test_node2vecs_walks_follow_the_weights(graph):
    network, dense, _ = graph
    walks = network_scores.walks(network, np.random.default_rng(0))
    steps = np.zeros_like(dense)
    np.add.at(steps, (walks[:, :-1], walks[:, 1:]), 1)
    assert not steps[dense == 0].any()
    np.testing.assert_allclose(
        steps / steps.sum(axis=1)[:, None], dense / dense.sum(axis=1)[:, None], atol=0.1
    )


def test_similarity_and_votes_leave_out_a_proteins_own_label():
    vectors, seeds = np.array([[1, 0], [0, 1], [0.6, 0.8]]), np.array([[True, True, False]])
    np.testing.assert_allclose(network_scores.mean_cosine(vectors, seeds), [[0, 0, 0.7]])
    points, labels = np.array([[0.0], [1], [3], [7], [0.1]]), np.array([1, 0, 0, 0, -1])
    assert embedding.neighbour_vote(points, labels, 2).tolist() == [0, 0.75, 0.75, 0, 0.75]


def test_sets_link_their_members():
    network = Network.of_sets({"x": ["B", "A"], "y": ["C", "B", "A"], "z": ["D", "C"]})
    assert list(network.nodes) == ["A", "B", "C", "D"]
    expected = [[0, 1, 1, 0], [1, 0, 1, 0], [1, 1, 0, 1], [0, 0, 1, 0]]
    assert network.weights.toarray().tolist() == expected


@pytest.mark.parametrize("noise", [1.0, 0.0])
def test_probabilities_are_scikit_learns_without_the_own_fold(noise):
    rng = np.random.default_rng(0)
    scores, training, folds = rng.normal(3, 2, 300), np.arange(300) < 200, np.arange(300) % 5
    positive = scores + noise * rng.normal(size=300) > 4
    found = cross_validated_probability(scores, positive, training, folds)
    z = ((scores - scores[training].mean()) / scores[training].std())[:, None]
    for tested in [~training, *(training & (folds == fold) for fold in range(5))]:
        peer = LogisticRegression(class_weight="balanced", tol=1e-10, solver="newton-cg")
        peer.fit(z[training & ~tested], positive[training & ~tested])
        np.testing.assert_allclose(found[tested], peer.predict_proba(z[tested])[:, 1], atol=1e-6)


def test_calibration_error_is_the_distance_from_the_truth():
    positive = np.arange(1000) % 4 == 0
    assert calibration_error(np.full(1000, 0.75), positive) == pytest.approx(0.5)


@pytest.mark.parametrize(
    ("text", "weights"),
    [
        ("A\tB\nB\tC\n", None),
        ("gene_a,gene_b\nA,B\nB,C\n", None),
        ("gene1\tgene2\tpmids\nA\tB\t123,456\nB\tC\t777,888\n", None),
        ("# a note\nx\ty\tweight\nA\tB\t0.5\nB\tC\t1\n", [0.5, 1]),
        ("protein1 protein2 combined_score\nA B 900\nB C 150\n", [900, 150]),
    ],
)
def test_edge_lists_are_read_with_or_without_a_header(tmp_path, text, weights):
    (tmp_path / "edges").write_text(text)
    edges = read_edges(tmp_path / "edges", lambda names: [name.lower() for name in names])
    assert edges[["a", "b"]].to_numpy().tolist() == [["a", "b"], ["b", "c"]]
    assert (list(edges["weight"]) if "weight" in edges else None) == weights


def test_gene_sets_and_identifiers_are_read(tmp_path):
    (tmp_path / "sets.gmt").write_text("a b\t\tSETD2\tX\tX\t\r\n\na b\tnote\tY\n")
    assert read_gene_sets(tmp_path / "sets.gmt") == {"a b": ["SETD2", "X"], "a b (2)": ["Y"]}
    (tmp_path / "table.csv").write_text("ACTB;P60709\nGAPDH;NA\n")
    assert read_identifiers(tmp_path / "table.csv") == ["ACTB", "P60709", "GAPDH"]


@pytest.mark.parametrize(
    ("name", "text", "words"),
    [
        ("edges.tsv", "A\nB\n", "Line 1"),
        ("edges.tsv", "A\tB\t1\nB\tC\t-1\n", "'B' to 'C'"),
        ("edges.tsv", "A\tB\t1,200\nB\tC\t900\n", "'1,200'"),
        ("edges.tsv", "a\tb\tweight\nA\tB\t1,200\nB\tC\t3,400\n", "'1,200'"),
        ("edges.tsv", "", "is empty"),
        ("sets.gmt", "a,b,c\n", "no gene sets"),
    ],
)
def test_bad_networks_are_explained(tmp_path, name, text, words):
    (tmp_path / name).write_text(text)
    with pytest.raises(go.InputError, match=words):
        (read_gene_sets if name.endswith("gmt") else read_edges)(tmp_path / name)
