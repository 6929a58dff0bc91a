"""The answers to the page's requests, whichever way those arrive.

A request has the whole address, so a server that has just been restarted can answer it. The page
sends its next request only after an answer. A slider that moves quickly therefore leaves no queue.
"""

import base64
import dataclasses
import threading
from collections import defaultdict
from typing import Any
from urllib.parse import parse_qsl

from .canvas import Canvas, Room, animation_file, picture_file
from .lift_view import LiftView
from .margins_view import MarginsView
from .race_view import RaceView
from .settings import Settings, as_text
from .steps_view import StepsView
from .view import Screen, View

VIEWS: dict[str, type[View[Any]]] = {
    view.name: view for view in (MarginsView, LiftView, StepsView, RaceView)
}
MOST_TABS = 20  # whose pictures and races are kept


class Tab:
    def __init__(self) -> None:
        self.views = {name: kind() for name, kind in VIEWS.items()}
        self.view, self.is_new = self.views[MarginsView.name], True
        self.canvases: dict[str, Canvas] = defaultdict(Canvas)
        self.lock = threading.Lock()

    def answer(self, request: dict[str, Any]) -> dict[str, Any]:
        query = dict(parse_qsl(request["query"], keep_blank_values=True))
        name = query.pop("view", MarginsView.name)
        view, actions = self.views.get(name, self.views[MarginsView.name]), request["actions"]
        if view is not self.view:
            self.view.close()
        settings, view.remark = view.kind.read(query)
        if self.is_new and request.get("view") == view.name:  # the page has outlived its server
            view.remark = view.lost_with_server
        self.view, self.is_new = view, False
        if name not in VIEWS:
            view.remark = f"There is no view called {name[:30]!r}, so this is the first."
        before = []  # each action's starting point, so that Undo can take them back one by one
        for action in actions:
            before.append(self._address(settings))
            try:
                settings = view.act(settings, action)
            except ValueError as error:
                view.remark = str(error)
        settings = view.settle(settings, is_idle=request["idle"])
        screen = view.screen(settings)
        return {
            "view": view.name,
            "views": {name: kind.title for name, kind in VIEWS.items()},
            "query": self._address(settings),
            "before": before,
            "widgets": [*self._widgets(settings), *view.tools(settings)],
            "columns": self._pictures(screen, Room(**request["room"])),
            "captions": screen.captions,
            "remark": view.remark,
            "message": screen.message,
            "again": screen.again,
            "python": view.python(settings),
            "animates": view.animates,
            "files": [self._file(settings, a["format"]) for a in actions if a["kind"] == "save"],
        }

    def _address(self, settings: Settings) -> str:
        return f"view={self.view.name}&{settings.query()}".rstrip("&")

    def _widgets(self, settings: Settings) -> list[dict[str, Any]]:
        return [
            widget
            | {"name": name, "value": as_text(getattr(settings, name))}
            | {"hidden": not settings.uses(name)}
            for name, control in self.view.controls(settings).items()
            if (widget := control.widget())
        ]

    def _pictures(self, screen: Screen, window: Room) -> list[list[dict[str, Any]]]:
        whole, found = window.column(screen), []
        for column in screen.columns:
            room = dataclasses.replace(whole, height=whole.height / len(column))
            found.append([self.canvases[panel.name].show(panel, room) for panel in column])
        return found

    def _file(self, settings: Settings, kind: str) -> dict[str, str]:
        if kind == "gif" and self.view.animates:
            content = animation_file(self.view.frames(settings))
        elif kind in ("svg", "png"):
            while not (screen := self.view.screen(settings)).is_complete:
                self.view.settle(settings, is_idle=True)
            content = picture_file(screen, kind)
        else:
            raise ValueError(f"this view cannot be saved as {kind[:10]!r}")
        return {"name": f"{self.view.name}.{kind}", "content": base64.b64encode(content).decode()}


class Tabs:
    """The open tabs, each under a name that its page made up. The least recent one is dropped."""

    def __init__(self) -> None:
        self.tabs: dict[str, Tab] = {}
        self.lock = threading.Lock()

    def answer(self, request: dict[str, Any]) -> dict[str, Any]:
        """Return the answer. A failure is an answer too, or the page would wait for ever."""
        try:
            with self.lock:
                tab = self.tabs.pop(request["tab"], None) or Tab()
                if request.get("closing"):
                    tab.view.close()
                    return {}
                self.tabs[request["tab"]] = tab
                if len(self.tabs) > MOST_TABS:
                    self.tabs.pop(next(iter(self.tabs))).view.close()
            with tab.lock:
                return tab.answer(request)
        except Exception as error:
            return {"error": f"{type(error).__name__}: {error}"[:300]}
