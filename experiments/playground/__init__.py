"""The playground: three live views of the real solvers, in a browser or a notebook.

It uses only marginlab's public interface. Each view has a module that computes, with its settings
and the Python that reproduces it, and one named `_view` that draws with Bokeh.
"""

from .server import show

__all__ = ["show"]
