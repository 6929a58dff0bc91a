"""The command that compiles ahead of time."""

import time


def compile_everything() -> None:
    """Compile all that a fit can need, for a CI image or before a lecture."""
    from marginlab.kernels.compute.jit import cache_root, compiling
    from marginlab.solvers.precompile import compile_all

    start, compiling.announced = time.monotonic(), True
    for part in compile_all():
        print(f"compiling for {part}", flush=True)
    print(f"done in {time.monotonic() - start:.0f} s; the code is kept in {cache_root()}")
