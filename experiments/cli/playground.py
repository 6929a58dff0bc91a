"""The command that opens the playground."""

import atexit
import contextlib
import os
import signal
import sys
import time
import webbrowser
from typing import Annotated

from typer import Option


def play(
    port: Annotated[int, Option(min=0, max=65535, help="0 is any free port.")] = 5006,
    no_browser: Annotated[bool, Option("--no-browser", help="Only print the address.")] = False,
) -> None:
    """Open a page on which fits follow sliders, SMO is stepped through and solvers are raced."""
    from ..playground.server import serve, warm_up

    os.environ["BOKEH_RESOURCES"] = "server"  # nothing comes from the network
    os.environ.pop("BOKEH_ALLOW_WS_ORIGIN", None)
    signal.signal(signal.SIGTERM, signal.default_int_handler)  # so that a race is ended too
    with contextlib.suppress(KeyboardInterrupt):
        address = serve(port)
        print("loading the solver, which the first time compiles it", file=sys.stderr)
        warm_up()
        print(address, flush=True)
        print("Ctrl-C stops it", file=sys.stderr)
        if not no_browser:
            webbrowser.open(address)
        while True:
            time.sleep(1)
    # A fit may still be running on another thread, and BLAS cannot be unloaded safely under it.
    atexit._run_exitfuncs()
    os._exit(0)
