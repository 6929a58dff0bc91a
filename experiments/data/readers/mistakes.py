"""Mistakes in a table that every cell passes, and that would give a wrong result in silence."""

from collections.abc import Iterator, Mapping
from typing import Any

import numpy as np

from marginlab.kernels.arrays import Array, Items, is_frame
from marginlab.solvers.estimators.spelling import finder

FEW_CATEGORIES, FEW_ROWS = 10, 10


def ends_in_totals(X: Items, y: Array | None) -> bool:
    """Is the last row the sum of the others, in most of the columns in which it has a number?"""
    X = X.select_dtypes("number").to_numpy() if is_frame(X) else X
    parts = [X] if isinstance(X, np.ndarray) and X.ndim == 2 else []
    parts += [y[:, None]] if y is not None and y.dtype.kind in "fi" else []
    filled = totals = 0
    for part in parts:
        last, others = part[-1], part[:-1]
        if np.isnan(sums := others.sum(axis=0)).any():
            sums = others.sum(axis=0, where=~np.isnan(others))
        filled += int((present := np.abs(last) > 0).sum())
        equal = np.flatnonzero(present & np.isclose(last, sums, rtol=1e-4, atol=0))
        totals += int((np.count_nonzero(others[:, equal], axis=0) >= 5).sum())
    return 2 * totals > filled


def new_categories(source: Any, known: Mapping[str, list[Any]], X: Any) -> Iterator[str]:
    """Yield a note for each column of a later file that has categories which training lacked.

    If all of a column's categories are new, as with Y and N for yes and no, it is an error.
    """
    for name, words in known.items():
        counts, place = X[name].value_counts(), finder(words)
        new = counts[[place(word) < 0 for word in counts.index]]
        listed = ", ".join(repr(word[:40]) for word in new.index[:5])
        all_new = len(new) == len(counts) > 1 and new.sum() >= FEW_ROWS
        if all_new and len(words) <= FEW_CATEGORIES:
            raise ValueError(
                f"{source}: column {name!r} has {listed}, but the training rows had only "
                f"{', '.join(map(repr, filter(None, words)))}; spell them as those do or, if the "
                "categories are really new, fit the model again with --drop"
            )
        if len(new):
            yield f"the model knows nothing of {new.sum():,} cells of {name!r}, such as {listed}"
