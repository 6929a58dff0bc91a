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
BESIDE = {False: ", the SVM", True: ", ridge too"}
KEYS = [*["ArrowLeft"] * 5, *["ArrowRight"] * 10, *["ArrowLeft"] * 5]
# From the key until the page has the new fit, and two frames have passed, of which the first
# paints it. With `whole` it also waits for a picture that comes later, as ridge's does.
STOPWATCH = """(whole) => {
    const stage = document.querySelector(".stage"), before = stage.dataset.shown
    window.followed = new Promise((resolve) => {
        let start
        const pressed = (event) => { start = event.timeStamp }
        const painted = () => resolve(performance.now() - start)
        addEventListener("keydown", pressed, {once: true, capture: true})
        const watcher = new MutationObserver(() => {
            const {shown, complete} = stage.dataset
            if (shown === before || (whole && complete !== "true")) return
            watcher.disconnect()
            requestAnimationFrame(() => requestAnimationFrame(painted))
        })
        watcher.observe(stage, {attributes: true})
    })
}"""


@contextlib.contextmanager
def serving(*options: str) -> Iterator[str]:
    """Yield the address of a new `marginlab play`."""
    command = [sys.executable, "-m", "marginlab.experiments.cli", "play", "--no-browser"]
    with subprocess.Popen([*command, *options], stdout=subprocess.PIPE, text=True) as server:
        try:
            yield server.stdout.readline().strip()  # type: ignore[union-attr]
        finally:
            server.terminate()


@contextlib.contextmanager
def browsing() -> Iterator[Any]:
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=shutil.which("chromium"))


def delays(page: Any, slider: str, whole: bool) -> list[float]:
    """Each key moves it by a tenth of a decade. The first pass also warms the solver."""
    page.get_by_label({"sigma": "σ", "nu": "ν"}.get(slider, slider), exact=True).focus()
    found = []
    for key in KEYS * 3:
        page.locator("[data-complete=true]").wait_for()  # so that the key finds the server idle
        page.evaluate(STOPWATCH, whole)
        page.keyboard.press(key)
        found.append(page.evaluate("window.followed"))
    return found[len(KEYS) :]


def main() -> None:
    with serving("--port=0") as address, browsing() as browser:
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
                    for whole, part in (BESIDE if "ridge" in query else {False: ""}).items():
                        median, high = np.percentile(delays(page, slider, whole), [50, 90])
                        cells = [slider, f"`{query}`{part}" if query else "the usual"]
                        cells += [f"{width} × {height}", f"{median:.0f} ms", f"{high:.0f} ms"]
                        print(f"| {' | '.join(cells)} |", flush=True)
                    page.close()


if __name__ == "__main__":
    main()
