"""The playground's server, which only this machine can reach."""

import asyncio
import errno
import functools
import threading
from concurrent.futures import Future
from typing import Any
from urllib.parse import quote, urlencode

ADDRESS, HOSTS = "127.0.0.1", ("127.0.0.1", "localhost")
PAGE = """{% block postamble %}<style>
html { font-size: clamp(14px, min(1.3vw, 2.3vh), 34px); } body { margin: 0; overflow-x: hidden; }
</style>{% endblock %}"""


def _open_tab(document: Any) -> None:
    from .margins_view import MarginsView
    from .race_view import RaceView
    from .steps_view import StepsView

    views: dict[str, Any] = {view.name: view for view in (MarginsView, StepsView, RaceView)}
    given = document.session_context.request.arguments
    query = {key: values[-1].decode(errors="replace") for key, values in given.items()}
    name, document.template = query.pop("view", MarginsView.name), PAGE
    view = views.get(name, MarginsView)
    settings, complaint = view.kind.read(query)
    if name not in views:
        complaint = f"There is no view called {name[:30]!r}, so this is the first."
    view(document, settings, complaint)


def _listen(port: int) -> int:
    from bokeh.server.server import BaseServer
    from bokeh.server.tornado import BokehTornado
    from tornado import httpserver, ioloop, netutil, routing, web

    class Elsewhere(web.RequestHandler):
        def get(self, path: str) -> None:
            self.redirect(f"/?view={quote(path)}")

    try:
        sockets = netutil.bind_sockets(port, ADDRESS)
    except OSError as error:
        cause = "is in use" if error.errno == errno.EADDRINUSE else f"is refused ({error.strerror})"
        raise ValueError(f"port {port} {cause}; give another with --port, or 0 for any") from None
    port = sockets[0].getsockname()[1]
    origins = [f"{host}:{port}" for host in HOSTS]
    application = BokehTornado(
        {"/": _open_tab},
        extra_websocket_origins=origins,
        extra_patterns=[(r"/((?!(?:ws|static/.*|favicon\.ico)$).+)", Elsewhere)],
        check_unused_sessions_milliseconds=1000,
    )
    # Any other Host is a foreign page whose name has been pointed at this machine.
    own = routing.Rule(routing.HostMatches(r"(127\.0\.0\.1|localhost)"), application)
    http = httpserver.HTTPServer(routing.RuleRouter([own]))
    http.add_sockets(sockets)
    BaseServer(ioloop.IOLoop.current(), application, http).start()
    return port


@functools.cache
def serve(port: int) -> str:
    """Start the server on a thread of its own, and return its address. Port 0 is any free one."""
    try:
        import bokeh  # noqa: F401
    except ImportError:
        raise ValueError(
            "the playground needs Bokeh; install marginlab's extra `lessons`: "
            'in a clone, pip install -c constraints.txt ".[lessons]"'
        ) from None
    bound: Future[int] = Future()

    async def listen() -> None:
        try:
            bound.set_result(_listen(port))
        except Exception as error:
            bound.set_exception(error)
        else:
            await asyncio.Event().wait()

    threading.Thread(target=asyncio.run, args=[listen()], daemon=True).start()
    return f"http://{ADDRESS}:{bound.result()}/"


def warm_up() -> None:
    """Compile, or load, what the first slider would otherwise wait for."""
    from .margins import Margins, figures

    for rows in (200, 2000):
        points = (settings := Margins(rows=rows)).points()
        figures(settings.solved(points, "smo"), points)


def show(view: str = "margins", height: int = 620, **settings: Any) -> Any:
    """A view of the playground, in a notebook whose kernel is on the browser's machine.

    Args:
        view: "margins", "smo" or "cost".
        height: In pixels.
        settings: As the view's address has them, such as `sigma=0.2` or `beside="ridge"`.
    """
    address = f"{serve(0)}?{urlencode({'view': view} | settings)}"
    from IPython.display import IFrame

    return IFrame(address, "100%", height)
