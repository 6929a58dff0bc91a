"""Equal rows with both labels, which are common with a few yes-or-no features.

Equal coefficients on such twins cancel. If they have enough weight to make up ν, then w = 0 is
feasible for ν-SVC, and no solver need search for a margin. It should not: the nearer it comes to
w = 0, the worse its model predicts.
"""

import numpy as np

from marginlab.kernels.arrays import Array, Items, is_vectors


def cancelling_weight(X: Items, targets: Array, weights: Array) -> float:
    """Return a weight that each class has on rows that the other class has too."""
    if not is_vectors(X):
        return 0.0
    keys = (X * np.cos(np.arange(X.shape[1]) ** 2)).sum(axis=1)
    _, first, groups = np.unique(keys, return_index=True, return_inverse=True)
    if (X[first[groups]] != X).sum():  # different rows have one key
        return 0.0
    positive, negative = (np.bincount(groups, weights * (targets == t)) for t in (1, -1))
    return float(np.minimum(positive, negative).sum())
