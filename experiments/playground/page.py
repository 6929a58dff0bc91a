"""What the views share: the controls, the address, the sentence and the Python."""

import html
from collections.abc import Iterable
from typing import Any, ClassVar, Generic, TypeVar

from bokeh import models
from bokeh.layouts import column, row
from bokeh.plotting import figure

from .latest import Latest
from .settings import Choice, Scale, Settings, Several

BLUE, ORANGE, RED, GREEN, SKY = "#0072B2", "#E69F00", "#D55E00", "#009E73", "#56B4E9"  # Okabe, Ito
TITLES = {"margins": "Margins", "smo": "Inside SMO", "cost": "What it costs"}
STYLE = """
:host { font-size: 1rem; line-height: 1.3; }
.bk-input, .bk-btn { font-size: 1rem; }
.bk-input { padding: 0 0.4rem; min-height: 1.7rem; }
.bk-btn { padding: 0.25rem 0.5rem; white-space: nowrap; }
.bk-input-group:has(> label[for]) { flex-direction: row; align-items: center; white-space: nowrap; }
.bk-input-group > label[for] { width: 4.8rem; flex: none; }
.noUi-handle { background: #333 !important; box-shadow: none !important; }
.noUi-target { margin-inline: 0.5rem; }
:focus-visible { outline: 3px solid #000 !important; outline-offset: 1px; }
.bk-clearfix { width: 100%; }
p { margin: 0.15rem 0; }
b { font-variant-numeric: tabular-nums; }
nav a { margin-right: 1.4rem; font-size: 1.2rem; color: #0072B2; }
nav a[aria-current] { color: #000; font-weight: 700; text-decoration: none; }
[role=status]:not(:empty) { background: #FFF3CD; padding: 0.15rem 0.6rem; line-height: 1.15; }
pre { margin: 0; font-size: 0.85rem; white-space: pre-wrap; }
table { border-collapse: collapse; width: 100%; }
td, th { padding: 0.1rem 0.5rem; text-align: right; border-bottom: 1px solid #ddd; }
td:first-child, th:first-child { text-align: left; }
"""
OVERLAY = {"position": "fixed", "inset": "3.2rem 1rem 1rem 17rem", "z-index": "10"}
OVERLAY |= {
    "background": "#f6f6f6",
    "border": "1px solid #777",
    "padding": "1rem",
    "overflow": "auto",
}
ADDRESS = "history.replaceState(null, '', '?' + address.tags[0])"
TEXT_SIZE = """// Bokeh leaves the right room only for text whose size is in pixels
const resize = () => {
    const size = getComputedStyle(document.documentElement).fontSize
    for (const plot of plots) {
        for (const part of [plot.title, ...plot.below, ...plot.left, ...plot.center]) {
            for (const text of ["", "axis_label_", "major_label_", "label_"]) {
                const key = `${text}text_font_size`
                if (part && key in part.properties) part[key] = size
            }
        }
    }
}
resize()
addEventListener("resize", resize)
"""
VALUE = """// `Scale.value`, but for the one that the address gave
const value = Math.abs(tick - at) < 1e-9 ? given : linear ? tick : +(10 ** tick).toPrecision(2)
return value.toLocaleString("en", {maximumFractionDigits: whole ? 0 : 6})
"""
Own = TypeVar("Own", bound=Settings)


def styled(kind: Any, **properties: Any) -> Any:
    usual = {"sizing_mode": "stretch_width", "margin": (3, 6), "stylesheets": [STYLE]}
    return kind(**usual | properties)


def shown(name: str, value: str) -> str:
    """A figure, under the name by which the view's Python prints it."""
    return f'<b data-figure="{name}">{value}</b>'


def of_settings(settings: Settings, text: str) -> str:
    """Text that says which settings the picture beside it has, for whoever waits for those."""
    return f'<div data-shown="{html.escape(settings.query())}">{text}</div>'


def chart(**properties: Any) -> Any:
    plot = figure(tools="", toolbar_location=None, sizing_mode="stretch_both", **properties)
    for axis in plot.axis:
        axis.axis_label_text_font_style, axis.minor_tick_line_color = "normal", None
    plot.outline_line_color = "#999999"
    return plot


def sized(child: Any, width: str, height: str) -> Any:
    """In CSS's units, so that it grows with the screen."""
    return column(child, styles={"width": width, "height": height, "flex": "none"})


class View(Generic[Own]):
    """One tab's view. A subclass lays out `body` with its `plots`, and works in `refresh`."""

    name: ClassVar[str]
    kind: ClassVar[type[Settings]]
    plots: list[Any]

    def __init__(self, document: Any, settings: Own, complaint: str) -> None:
        self.document, self.settings, self.complaint = document, settings, complaint
        self.workers: list[Latest] = []
        self.setting_widgets = False
        self.sentence = styled(models.Div)
        self.code = styled(models.Div, visible=False, styles=OVERLAY, sizing_mode=None)
        self.address = models.Div(visible=False)
        moved = models.CustomJS(args={"address": self.address}, code=ADDRESS)
        document.js_on_event("document_ready", moved)
        self.address.js_on_change("tags", moved)
        self.widgets = {
            name: widget
            for name, control in settings.controls().items()
            if (widget := self._widget(name, control)) is not None
        }
        document.add_root(self._layout(*self.body()))
        resized = models.CustomJS(args={"plots": self.plots}, code=TEXT_SIZE)
        document.js_on_event("document_ready", resized)
        document.title = f"{TITLES[self.name]}: marginlab"
        document.on_session_destroyed(lambda _: self._close())
        self._describe(None)
        self.say("")
        self.refresh(None)

    def body(self) -> tuple[Iterable[Any], Any]:
        """What goes down the side, and what fills the rest."""
        raise NotImplementedError

    def refresh(self, before: Own | None) -> None:
        raise NotImplementedError

    def worker(self) -> Latest:
        self.workers.append(Latest(self.document, lambda error: self.say(str(error))))
        return self.workers[-1]

    def _close(self) -> None:
        for worker in self.workers:
            worker.close()

    def say(self, text: str) -> None:
        text = " ".join(
            f"{part[0].upper()}{part[1:].rstrip('.')}." for part in (self.complaint, text) if part
        )
        self.sentence.text = f'<p role="status">{html.escape(text)}</p>'

    def adopt(self, settings: Own, source: str | None = None) -> None:
        """`source` names the control that is in the user's hand, and must not be moved."""
        before, self.settings, self.complaint = self.settings, settings, ""
        self._describe(source)
        self.refresh(before)

    def _describe(self, source: str | None) -> None:
        settings, controls = self.settings, self.settings.controls()
        self.setting_widgets = True
        for name, widget in self.widgets.items():
            control, value = controls[name], getattr(settings, name)
            widget.visible = settings.uses(name)
            if name != source:
                widget.update(**_state(control, value))
        self.setting_widgets = False
        self.address.tags = [f"view={self.name}&{settings.query()}".rstrip("&")]
        if self.code.visible:
            self.code.text = f"<pre>{html.escape(settings.python())}</pre>"

    def _widget(self, name: str, control: Any) -> Any:
        def changed(attr: str, old: Any, new: Any) -> None:
            if isinstance(control, Several):
                new = tuple(control.options[k] for k in sorted(new))
            value = control.value(new) if isinstance(control, Scale) else new
            if not self.setting_widgets and value != getattr(self.settings, name):
                self.adopt(self.settings.changed(**{name: value}), name)

        if isinstance(control, Choice):
            widget = styled(models.Select, title=control.title, options=list(control.options))
        elif isinstance(control, Several):
            widget = styled(models.CheckboxGroup, labels=list(control.options))
        elif isinstance(control, Scale):
            start, end = map(control.position, (control.low, control.high))
            ends = {
                "start": start,
                "end": end,
                "value": control.position(getattr(self.settings, name)),
                "step": control.step or 0.1,
            }
            given = getattr(self.settings, name)
            known = {"linear": bool(control.step), "given": given, "at": control.position(given)}
            text = models.CustomJSTickFormatter(args=known | {"whole": control.whole}, code=VALUE)
            widget = styled(models.Slider, title=control.title, format=text, **ends)
        else:
            return None
        widget.name = name
        widget.on_change("active" if isinstance(control, Several) else "value", changed)
        return widget

    def _layout(self, side: Iterable[Any], main: Any) -> Any:
        def toggled(attr: str, old: bool, new: bool) -> None:
            self.code.visible = new
            self._describe(None)

        links = "".join(
            f'<a href="?view={name}"{" aria-current=page" * (name == self.name)}>{title}</a>'
            for name, title in TITLES.items()
        )
        nav = styled(models.Div, text=f"<nav>{links}</nav>", sizing_mode=None)
        python = styled(models.Toggle, label="Python", name="python", sizing_mode=None)
        python.on_change("active", toggled)
        nav.styles = {"flex": "none", "white-space": "nowrap"}
        top = row(nav, self.sentence, python, styles={"width": "100%", "height": "2.9rem"})
        controls = column(
            *side, styles={"width": "16rem", "flex": "none", "margin-right": "0.6rem"}
        )
        page = {"width": "100vw", "padding": "0.3rem 0.5rem", "box-sizing": "border-box"}
        return column(top, row(controls, main), self.code, self.address, styles=page)


def _state(control: Any, value: Any) -> dict[str, Any]:
    if isinstance(control, Several):
        return {"active": [control.options.index(option) for option in value]}
    return {"value": control.position(value) if isinstance(control, Scale) else value}
