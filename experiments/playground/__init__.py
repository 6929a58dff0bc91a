"""The playground: live views of the real solvers, in a browser or a notebook.

It uses only marginlab's public interface. The browser (`page/`) holds the settings, and sends
them with whatever the user did. `tabs.py` answers with pictures and text. The same messages go over
HTTP (`server.py`) or over a notebook's own connection (`notebook.py`).

Each view has two modules. One has its settings, its computation and its drawing, and writes the
Python program that repeats them. The one named `_view` has its captions and reacts to the user.
"""

from .notebook import show

__all__ = ["show"]
