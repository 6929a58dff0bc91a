import itertools
from collections import Counter

import networkx as nx
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.stats import multivariate_normal
from sklearn.mixture import GaussianMixture

from helpers import clouds
from marginlab.kernels import (
    BagOfWords,
    DensityProduct,
    Mixture,
    Normalized,
    ShortestPath,
    Spectrum,
    Subsequence,
    Subsets,
    WeisfeilerLehman,
    check_kernel,
)


@st.composite
def graphs(draw):
    labels = draw(st.lists(st.sampled_from("CNO"), max_size=6))
    graph = nx.gnp_random_graph(len(labels), 0.4, seed=draw(st.integers(0, 99)))
    nx.set_node_attributes(graph, dict(enumerate(labels)), "label")
    return graph


def subsets(a):
    return Counter(frozenset(c) for n in range(len(a) + 1) for c in itertools.combinations(a, n))


def subsequences(s):
    found = Counter()
    for places in itertools.combinations(range(len(s)), 2):
        found["".join(s[p] for p in places)] += 0.7 ** (places[-1] - places[0] + 1)
    return found


def subtrees(graph):
    def tree(node, depth):
        if not depth:
            return graph.nodes[node]["label"]
        return tree(node, depth - 1), tuple(sorted(tree(other, depth - 1) for other in graph[node]))

    return Counter(tree(node, depth) for node in graph for depth in range(3))


def paths(graph):
    label = dict(graph.nodes(data="label"))
    lengths = nx.all_pairs_shortest_path_length(graph)
    return Counter(
        (label[a], label[b], d) for a, ends in lengths for b, d in ends.items() if a != b
    )


strings = st.text("abé😀", max_size=7)
texts = st.lists(st.sampled_from(["cat", "Cat", "кот", "猫", "बिल्ली"]), max_size=5).map(" ".join)
CASES = [
    (Subsets(), st.frozensets(st.integers(0, 6)), subsets),
    (Spectrum(2), strings, lambda s: Counter(map("".join, itertools.pairwise(s)))),
    (Subsequence(2, 0.7), strings, subsequences),
    (BagOfWords(), texts, lambda text: Counter(text.lower().split())),
    (WeisfeilerLehman(2), graphs(), subtrees),
    (ShortestPath(), graphs(), paths),
]


@pytest.mark.parametrize(("kernel", "items", "features"), CASES, ids=[c[0].name for c in CASES])
@given(data=st.data())
def test_values_equal_the_definition_even_for_unseen_items(kernel, items, features, data):
    X, Z = (data.draw(st.lists(items, min_size=1, max_size=4)) for _ in range(2))

    def k(x, z):
        theirs = features(z)
        return sum(value * theirs[key] for key, value in features(x).items())

    cosines = [[k(z, x) / ((k(x, x) * k(z, z)) ** 0.5 or 1) for x in X] for z in Z]
    np.testing.assert_allclose(kernel.fit(X).gram(Z, X), [[k(z, x) for x in X] for z in Z])
    np.testing.assert_allclose(Normalized(kernel).fit(X).gram(Z, X), cosines, atol=1e-12)
    check_kernel(kernel, X + Z)
    check_kernel(Normalized(kernel), X + Z)


def test_lodhis_cat_and_car():
    assert Subsequence(2, 0.5).gram(["cat"], ["car", "cat"])[0] == pytest.approx(
        [0.5**4, 2 * 0.5**4 + 0.5**6]
    )


def test_normalised_subsets_of_thousands_do_not_overflow():
    sets = [set(range(5000)), set(range(2, 5002))]
    np.testing.assert_allclose(Normalized(Subsets()).gram(sets), [[1, 0.25], [0.25, 1]])
    with pytest.raises(ValueError, match="Normalized"):
        Subsets().gram(sets)


@given(st.integers(0, 99))
def test_probability_kernels_equal_their_definitions(seed):
    X, Z = clouds(30, 2, seed)[0], clouds(5, 2, seed + 1)[0]
    unfitted = GaussianMixture(2, random_state=0)
    model = GaussianMixture(2, random_state=0).fit(X)
    given_n = np.array(
        [multivariate_normal(m, c).pdf(Z) for m, c in zip(model.means_, model.covariances_)]
    )
    density = model.weights_ @ given_n
    np.testing.assert_allclose(DensityProduct(unfitted).fit(X).gram(Z), np.outer(density, density))
    np.testing.assert_allclose(
        Mixture(unfitted).fit(X).gram(Z), given_n.T * model.weights_ @ given_n
    )
    check_kernel(Mixture(unfitted), X)
    check_kernel(DensityProduct(unfitted), X)


def test_a_normalised_mixture_survives_densities_that_underflow():
    kernel = Normalized(Mixture(2)).fit(clouds(30, 2)[0])
    assert kernel.gram([[300.0, 300.0]]) == pytest.approx(1)


def test_a_string_past_the_limit_is_refused():
    with pytest.raises(ValueError, match="20,000"):
        Subsequence().gram(["a" * 20_001])
