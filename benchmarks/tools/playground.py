"""How soon the playground's picture follows a slider, in Chromium, as Markdown."""

import contextlib
import shutil
import subprocess
import sys
from collections.abc import Iterator
from datetime import date
from typing import Any

import numpy as np
from playwright.sync_api import sync_playwright

from marginlab.experiments.running.host import machine

PROFILED = [("sigma", ""), ("C", ""), ("sigma", "noise=0.1"), ("sigma", "beside=ridge")]
HELD_OUT = [
    ("sigma", "data=checkerboard"),
    ("C", "data=spirals&sigma=0.1"),
    ("nu", "problem=nu-classification&data=circles"),
    ("sigma", "problem=regression"),
]
BESIDE = {"caption": ", the SVM", "legend": ", ridge too"}
KEYS = [*["ArrowLeft"] * 5, *["ArrowRight"] * 10, *["ArrowLeft"] * 5]
# From the key until the caption of the new fit is in the page, and two frames have passed: the
# first paints the picture, which came in the same message. The legend comes with the last picture.
STOPWATCH = """(name) => {
    const caption = Bokeh.documents[0].get_model_by_name(name)
    window[`${name}Followed`] = new Promise((resolve) => {
        let start
        const pressed = (event) => { start = event.timeStamp }
        const painted = () => resolve(performance.now() - start)
        addEventListener("keydown", pressed, {once: true, capture: true})
        const changed = () => {
            caption.properties.text.change.disconnect(changed)
            requestAnimationFrame(() => requestAnimationFrame(painted))
        }
        caption.properties.text.change.connect(changed)
    })
}"""


@contextlib.contextmanager
def playing() -> Iterator[tuple[str, Any]]:
    """The address of a new `marginlab play`, and a browser."""
    command = [sys.executable, "-m", "marginlab.experiments.cli", "play", "--no-browser"]
    with contextlib.ExitStack() as stack:
        server = subprocess.Popen([*command, "--port=0"], stdout=subprocess.PIPE, text=True)
        stack.enter_context(server)
        stack.callback(server.kill)
        chromium = stack.enter_context(sync_playwright()).chromium
        browser = stack.enter_context(chromium.launch(executable_path=shutil.which("chromium")))
        yield server.stdout.readline().strip(), browser  # type: ignore[union-attr]
        server.terminate()
        server.wait(30)


def delays(page: Any, slider: str, caption: str) -> list[float]:
    """Each key moves it by a tenth of a decade. The first pass also warms the solver."""
    title = {"sigma": "σ", "nu": "ν"}.get(slider, slider)
    page.locator("[data-shown]").wait_for()
    page.locator(".bk-Slider", has_text=f"{title}:").get_by_role("slider").focus()
    found = []
    for key in KEYS * 3:
        for name in {caption, "legend"}:
            page.evaluate(STOPWATCH, name)
        page.keyboard.press(key)
        found.append(page.evaluate(f"window.{caption}Followed"))
        page.evaluate("window.legendFollowed")  # so that the next key finds the server idle
    return found[len(KEYS) :]


def main() -> None:
    with playing() as (address, browser):
        print("# The playground\n")
        print(
            f"Made by `make playground` on {date.today()}: {machine()}, Chromium {browser.version}."
        )
        print(
            "\nThe time from a key on a slider until the new picture is painted, with 2,000 "
            "points, over 40 moves.\nThe browser has no GPU, and shares the cores with the "
            "solver. The target is a median of 200 ms."
        )
        for title, cases in {"Profiled": PROFILED, "Kept out of profiling": HELD_OUT}.items():
            print(f"\n## {title}\n\n| slider | settings | screen | median | 90th percentile |")
            print("|---|---|---|--:|--:|")
            for slider, query in cases:
                for width, height in [(1280, 720), (1920, 1080)][: 2 if cases is PROFILED else 1]:
                    page = browser.new_page(viewport={"width": width, "height": height})
                    page.goto(f"{address}?rows=2000&{query}")
                    for caption, part in (BESIDE if "ridge" in query else {"legend": ""}).items():
                        median, high = np.percentile(delays(page, slider, caption), [50, 90])
                        cells = [slider, f"`{query}`{part}" if query else "the usual"]
                        cells += [f"{width} × {height}", f"{median:.0f} ms", f"{high:.0f} ms"]
                        print(f"| {' | '.join(cells)} |", flush=True)
                    page.close()


if __name__ == "__main__":
    main()
