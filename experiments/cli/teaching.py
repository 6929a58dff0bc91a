"""The commands for teaching: the playground, and the lessons."""

import atexit
import contextlib
import os
import signal
import sys
import webbrowser
from pathlib import Path
from typing import Annotated

from typer import Argument, Option


def play(
    port: Annotated[int, Option(min=0, max=65535, help="0 is any free port.")] = 5006,
    no_browser: Annotated[bool, Option("--no-browser", help="Only print the address.")] = False,
    allow_host: Annotated[
        list[str] | None,
        Option(metavar="NAME", help="The name of a proxy that passes requests on to this port."),
    ] = None,
) -> None:
    """Open a page on which fits follow sliders, SMO is stepped through and solvers are raced."""
    from ..playground.server import Server

    signal.signal(signal.SIGTERM, signal.default_int_handler)  # so that a race is ended too
    with contextlib.suppress(KeyboardInterrupt):
        server = Server(port, allow_host or ())
        print("loading the solver, which the first time compiles it", file=sys.stderr)
        server.warm_up()
        print(server.address, flush=True)
        print("Ctrl-C stops it", file=sys.stderr)
        if not no_browser:
            webbrowser.open(server.address)
        server.serve_forever()
    # A fit may still be running on another thread, and BLAS cannot be unloaded safely under it.
    atexit._run_exitfuncs()
    os._exit(0)


def lessons(
    folder: Annotated[Path, Argument(metavar="DIR", help="It is made if it does not exist.")],
    answers: Annotated[bool, Option("--answers", help="Fill in the exercises.")] = False,
) -> None:
    """Write the lessons as Jupyter notebooks. A notebook that was changed is never replaced."""
    from ..lessons.handouts import write_handouts

    for path in write_handouts(folder, answers):
        print("wrote", path)
