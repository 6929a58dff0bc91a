"""A report's pictures as matplotlib figures and as files, in the study's width and style."""

import contextlib
import io
from collections.abc import Iterator
from typing import Any

import matplotlib.style
from matplotlib.figure import Figure

from ..analysis.summary import labels_of
from ..plots.style import NARROW, fixed_looks
from ..results.table import as_csv, as_text_cells
from .section import Evidence, Picture

LOWEST, TALLEST = 1.8, 7.5  # inches: for a legend and one line of marks; and what a page can hold
IN_A_PAPER: Any = {"font.size": 8, "lines.markersize": 4, "lines.linewidth": 1.2}


@contextlib.contextmanager
def styled(evidence: Evidence) -> Iterator[None]:
    """Within this, every figure has the study's style, and each method looks the same in all."""
    layout, now, untouched = evidence.layout, matplotlib.rcParams, matplotlib.rcParamsDefault
    smaller = {key: value for key, value in IN_A_PAPER.items() if now[key] == untouched[key]}
    own: Any = [{"pdf.fonttype": 42}, smaller if layout.inches else {}, *layout.style]
    results = evidence.results
    colours = {
        curve: colour
        for name, colour in layout.colours.items()
        for curve in results.curve[results.label.isin(labels_of(results, name))]
    }
    with matplotlib.style.context(own), fixed_looks(results, colours):
        yield


def drawn(picture: Picture, inches: float | None) -> Figure:
    (width, height), (down, across) = picture.size, picture.shape
    shape = picture.shape
    if inches:
        shape = (down * across, 1) if inches < NARROW and down == 1 else shape
        shrink = min(max(inches / shape[1] / (width / across), 0.62), 0.8)  # as the type does
        width, height = inches, min(max(shrink * height * shape[0] / down, LOWEST), TALLEST)
    figure = Figure((width, height), layout="constrained")
    picture.draw(figure.subplots(*shape, squeeze=False).reshape(picture.shape))
    return figure


def files_of(picture: Picture, inches: float | None) -> dict[str, bytes]:
    figure, name = drawn(picture, inches), f"figures/{picture.name}"
    files = {f"{name}.csv": as_csv(as_text_cells(picture.data)).encode()}
    for kind, metadata in (("png", None), ("pdf", {"CreationDate": None})):
        dots = 300 if inches and inches < NARROW else 150
        figure.savefig(buffer := io.BytesIO(), format=kind, dpi=dots, metadata=metadata)
        figure.set_layout_engine("none")  # once is enough
        files[f"{name}.{kind}"] = buffer.getvalue()
    return files
