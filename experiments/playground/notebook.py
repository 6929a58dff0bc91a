"""A view as a notebook's widget, whose messages go over the notebook's own connection."""

from typing import Any
from urllib.parse import urlencode

from . import page
from .settings import as_text


def show(view: str = "margins", height: int = 620, **settings: Any) -> Any:
    """Return a live view of the playground. Make this the last line of a notebook's cell.

    Args:
        view: "margins", "lift", "smo" or "cost".
        height: In pixels.
        settings: As the view's address has them, such as `sigma=0.2` or `beside="ridge"`.
    """
    try:
        import anywidget
        import traitlets
    except ImportError:
        raise ValueError(
            "a live view needs anywidget; install marginlab's extra `lessons`, and start Jupyter "
            'again: in a clone, pip install -c constraints.txt ".[lessons]"'
        ) from None
    from .tabs import Tabs

    class Playground(anywidget.AnyWidget):
        _esm, _css = page.script(), page.style()
        query = traitlets.Unicode().tag(sync=True)
        height = traitlets.Float().tag(sync=True)

    def answer(widget: Any, message: dict[str, Any], buffers: Any) -> None:
        found = tabs.answer(message["request"])
        widget.send({"number": message["number"], "answer": found})
        widget.query = found.get("query", widget.query)  # for a page that is loaded again

    tabs, widget = Tabs(), Playground(query=_query(view, settings), height=height)
    widget.on_msg(answer)
    return widget


def _query(view: str, settings: dict[str, Any]) -> str:
    """Return the view's address. A wrong setting raises here, where the page would ignore it."""
    from .tabs import VIEWS

    if view not in VIEWS:
        raise ValueError(f"view must be one of {', '.join(VIEWS)}")
    controls = VIEWS[view].kind.controls()
    texts = {name: as_text(value) for name, value in settings.items()}
    for name, text in texts.items():
        if name not in controls:
            raise ValueError(f"{name} is not among this view's settings: {', '.join(controls)}")
        try:
            controls[name].parse(text)
        except ValueError as error:
            raise ValueError(f"{name} must be {error}") from None
    return urlencode({"view": view} | texts)
