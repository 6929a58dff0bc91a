"""The asv suite. It uses only the public interface and seeded data, so any commit can run it."""

import contextlib
import os
import sys

if "ASV_COMMIT" in os.environ:  # no commit may be timed on another's compiled code
    cache = os.path.join(os.environ["ASV_ENV_DIR"], "numba", os.environ["ASV_COMMIT"])
    os.environ["NUMBA_CACHE_DIR"] = cache
    # On one thread, a time does not depend on whether the other cores are free.
    os.environ["NUMBA_NUM_THREADS"] = os.environ["OPENBLAS_NUM_THREADS"] = "1"
    sys.dont_write_bytecode = False  # the install leaves it to the few modules that are imported

if "run_server" in sys.argv:  # start up once, in the process that asv forks each benchmark from
    with contextlib.suppress(ImportError):
        import numba

        import marginlab.solvers  # noqa: F401

        numba.njit(lambda: 0)()
