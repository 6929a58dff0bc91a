"""A user's own library, with settings by which faults are planted."""

import time

import numpy as np

SLOWER = 1.0
LOOSER = 1
COPIES = 0
EXTRA_STEPS = 0


def minimise(qp, tol):
    """First-order SMO on the whole matrix."""
    start, K, beta = time.perf_counter(), qp.matrix(), qp.start.copy()
    copies, g, steps = [np.empty_like(K) for _ in range(COPIES)], K @ beta + qp.p, EXTRA_STEPS
    while True:
        i = np.argmin(np.where(beta < qp.high, g, np.inf))
        j = np.argmax(np.where(beta > qp.low, g, -np.inf))
        if g[j] - g[i] <= 0.9 * tol * LOOSER:
            break
        newton = (g[j] - g[i]) / max(K[i, i] + K[j, j] - 2 * K[i, j], 1e-12)
        step = min(newton, qp.high[i] - beta[i], beta[j] - qp.low[j])
        beta[i], beta[j] = min(beta[i] + step, qp.high[i]), max(beta[j] - step, qp.low[j])
        g, steps = g + step * (K[i] - K[j]), steps + 1
    end = start + SLOWER * (time.perf_counter() - start)
    while time.perf_counter() < end:
        pass
    del copies
    return beta, steps
