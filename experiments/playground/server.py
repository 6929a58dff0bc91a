"""The server of `marginlab play`, which only this machine can reach.

Every path gives the same page, and the page sends its requests to its own address. So it works
behind a proxy, whether or not that removes a prefix from the path.
"""

import errno
import json
from collections.abc import Iterable
from http import HTTPStatus
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from typing import Any

from . import page
from .tabs import Tabs

ADDRESS, OWN_HOSTS = "127.0.0.1", {"127.0.0.1", "localhost"}
MOST_BYTES = 2**20  # of a request
PAGE = """<!doctype html>
<html lang="en"><meta charset="utf-8"><title>marginlab</title>
<meta name="viewport" content="width=device-width, initial-scale=1"><link rel="icon" href="data:,">
<style>body {{ margin: 0; font-size: clamp(14px, min(1.25vw, 2.2vh), 34px); }} {style}</style>
<body><script type="module">{script}
startPage(document.body)</script></body></html>"""


class Server(ThreadingHTTPServer):
    """`hosts` are further names under which a proxy passes requests on. Port 0 is any free one."""

    def __init__(self, port: int, hosts: Iterable[str] = ()) -> None:
        try:
            super().__init__((ADDRESS, port), Handler)
        except OSError as error:
            in_use = error.errno == errno.EADDRINUSE
            cause = "is in use" if in_use else f"is refused ({error.strerror})"
            advice = "give another with --port, or 0 for any"
            raise ValueError(f"port {port} {cause}; {advice}") from None
        self.address = f"http://{ADDRESS}:{self.server_port}/"
        self.tabs, self.hosts = Tabs(), OWN_HOSTS | set(map(_host_name, hosts))
        self.page = PAGE.format(script=page.script(), style=page.style())

    def warm_up(self) -> None:
        """Compile, or load, what the first slider would otherwise wait for."""
        request = {"tab": "", "actions": [], "idle": False}
        room = {"width": 60, "height": 30, "em": 16}
        for query in "rows=200", "rows=2000", "view=smo":
            self.tabs.answer(request | {"query": query, "room": room})


def _host_name(host: str) -> str:
    return host.lower().partition(":")[0]


class Handler(BaseHTTPRequestHandler):
    server: Server
    protocol_version, disable_nagle_algorithm = "HTTP/1.1", True

    def do_GET(self) -> None:
        if self._is_own_host():
            self._send(HTTPStatus.OK, self.server.page, "text/html")

    def do_POST(self) -> None:
        if not self._is_own_host():
            return
        length = self.headers.get("Content-Length", "")
        # A browser lets another site send JSON only after asking for leave, which is never given.
        if self.headers.get_content_type() != "application/json":
            self._send(HTTPStatus.UNSUPPORTED_MEDIA_TYPE, "A request must be JSON.")
        elif not length.isdecimal() or int(length) > MOST_BYTES:
            self._send(HTTPStatus.REQUEST_ENTITY_TOO_LARGE, "The request is too long.")
        else:
            try:
                request = json.loads(self.rfile.read(int(length)))
            except (ValueError, RecursionError):
                self._send(HTTPStatus.BAD_REQUEST, "A request must be JSON.")
                return
            answer = self.server.tabs.answer(request) if request else {}  # {} asks if it is alive
            self._send(HTTPStatus.OK, json.dumps(answer), "application/json")

    def _is_own_host(self) -> bool:
        """Refuse any other name, which may be a foreign site's that was pointed at this machine."""
        if (host := _host_name(self.headers.get("Host", ""))) in self.server.hosts:
            return True
        advice = "If that is your proxy's name, give it to `marginlab play --allow-host`."
        self._send(HTTPStatus.FORBIDDEN, f"marginlab does not answer to {host!r}. {advice}")
        return False

    def _send(self, status: HTTPStatus, text: str, kind: str = "text/plain") -> None:
        self.send_response(status)
        self.send_header("Content-Type", f"{kind}; charset=utf-8")
        self.send_header("Content-Length", str(len(content := text.encode())))
        self.send_header("Cache-Control", "no-store")
        if status != HTTPStatus.OK:  # the request's body may not have been read
            self.send_header("Connection", "close")
        self.end_headers()
        self.wfile.write(content)

    def handle(self) -> None:
        try:
            super().handle()
        except ConnectionError:  # the tab was closed while it waited
            self.close_connection = True

    def log_message(self, format: str, *args: Any) -> None:
        """A slider makes ten requests a second, so none is logged."""
