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

    query = {name: as_text(value) for name, value in ({"view": view} | settings).items()}
    tabs, widget = Tabs(), Playground(query=urlencode(query), height=height)
    widget.on_msg(answer)
    return widget
