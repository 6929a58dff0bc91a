"""The playground's page, driven in Chromium."""

import contextlib
import http.client
import http.server
import os
import socket
import subprocess
import sys
import threading
from urllib.parse import parse_qsl, urlsplit

import psutil
import pytest
from playwright.sync_api import expect

from benchmarks.tools.playground import browsing, serving
from helpers import needs_program, within
from marginlab.experiments.lessons.handouts import write_handouts
from marginlab.experiments.playground.tabs import VIEWS

expect.set_options(timeout=60_000)
pytestmark = [pytest.mark.end_to_end, needs_program("chromium")]


@pytest.fixture(scope="module")
def browser():
    with browsing() as found:
        yield found


@pytest.fixture(scope="module")
def address():
    with serving("--port=0", "--allow-host=Hub.invalid") as found:
        yield found


@pytest.fixture
def tab(browser, address):
    """Opens tabs. Each can reach only the port that it was opened on, and must have no error."""
    faults, contexts = [], []

    def open_tab(query, at=address, size=(1280, 720), **options):
        def asked(request):
            if urlsplit(request.url).netloc not in (urlsplit(at).netloc, ""):
                faults.append(request.url)

        def reach(route):
            asked(route.request)
            route.abort()

        viewport = dict(zip(("width", "height"), size))
        contexts.append(context := browser.new_context(viewport=viewport, **options))
        context.route(lambda url: urlsplit(url).netloc != urlsplit(at).netloc, reach)
        page = context.new_page()
        page.on("pageerror", lambda error: faults.append(error))
        page.on("websocket", asked)
        page.goto(at + query)
        return page

    yield open_tab
    for context in contexts:
        context.close()
    assert not faults


def drawn(page):
    """Wait until everything is answered, and return the settings that the page then shows."""
    page.wait_for_function(
        """() => {
            const stage = document.querySelector(".stage")
            return stage?.ariaBusy === "false" && location.search === `?${stage.dataset.shown}`
        }"""
    )
    return dict(parse_qsl(page.evaluate("location.search")[1:]))


def pixel(page, name, x, y):
    image = page.locator(f"img[data-name={name}]")
    box = image.bounding_box()
    (left, bottom, width, height), (x0, x1, y0, y1) = (
        map(float, image.get_attribute(f"data-{key}").split(",")) for key in ("frame", "limits")
    )
    across, up = left + width * (x - x0) / (x1 - x0), bottom + height * (y - y0) / (y1 - y0)
    return box["x"] + across * box["width"], box["y"] + (1 - up) * box["height"]


def added(page):
    return [float(word) for word in drawn(page).get("added", "").split(",") if word]


def controls(page):
    return page.locator(".controls :is(select, input):visible").evaluate_all(
        "all => all.map(one => [one.ariaLabel, one.ariaValueText ?? one.value, one.checked])"
    )


STARTS = [f"?view={name}" for name in VIEWS]
STARTS += ["?problem=regression&kernel=polynomial&degree=2", "?problem=nu-classification&nu=0.5"]


@pytest.mark.parametrize("start", STARTS)
def test_the_address_holds_every_control_at_both_ends(tab, address, start):
    page, linked = tab(start), tab(start)
    drawn(page)
    selector = ".controls :is(select, input:not([type=text])):visible"
    for number in range(page.locator(selector).count()):
        for end in "Home", "End":
            page.goto(address + start)
            drawn(page)
            control = page.locator(selector).nth(number)
            control.press("Space" if control.get_attribute("type") == "checkbox" else end)
            drawn(page)
            linked.goto(page.url)
            assert (drawn(linked), controls(linked)) == (drawn(page), controls(page))
            if control.count() and control.get_attribute("type") == "range":
                last = control.get_attribute("max")
                assert control.input_value() == {"Home": "0", "End": last}[end]


def test_sliders_the_map_and_typed_points_reach_the_picture(tab):
    page, other = tab("?rows=60&sigma=1"), tab("?rows=30")
    drawn(page)
    for _ in range(10):  # quickly, so that only the last need be shown
        page.get_by_label("σ", exact=True).press("ArrowLeft")
    assert drawn(page)["sigma"] == "0.1"
    expect(page.get_by_label("σ", exact=True)).to_have_attribute("aria-valuetext", "0.1")
    page.mouse.click(*pixel(page, "map", 3, 5))
    assert drawn(page).items() >= {("C", "1"), ("sigma", "1")}
    page.get_by_label("Or type").press_sequentially("1.5, -1")
    page.get_by_label("Or type").press("Enter")
    assert added(page) == [1.5, -1, -1]
    page.get_by_label("A click").select_option("deletes")
    page.mouse.click(*pixel(page, "svm", 1.5, -1))
    assert added(page) == []
    assert drawn(other) == {"view": "margins", "rows": "30"}


def test_clicks_that_waited_for_one_answer_are_undone_one_by_one(tab):
    drawn(page := tab("?rows=20"))
    places, held = [pixel(page, "svm", u, 1) for u in (-1, 0, 1)], []
    page.route("**/*", lambda route: held.append(route), times=1)
    for place in places:
        page.mouse.click(*place)
    held[0].continue_()
    for count in 3, 2, 1:
        assert len(added(page)) == 3 * count
        page.get_by_role("button", name="Undo").click()
    assert added(page) == []


def test_no_click_is_dropped_whether_quick_or_held_and_undo_takes_each_back(tab):
    drawn(page := tab("?rows=2000"))
    for u, held in (-1.5, 0), (-1, 0), (-1, 0), (0, 400):
        page.mouse.click(*pixel(page, "svm", u, 1.8), delay=held)
    assert added(page)[::3] == pytest.approx([-1.5, -1, -1, 0], abs=0.02)
    page.get_by_label("Data").select_option("sinc")
    assert added(page) == []
    page.get_by_role("button", name="Undo").click()
    assert len(added(page)) == 12
    page.get_by_role("button", name="Undo").click()
    assert len(added(page)) == 9


def test_a_finger_drags_a_point_and_turns_the_cone(tab):
    def swipe(page, start, end):
        touch = page.context.new_cdp_session(page)
        for step, kind in enumerate(["touchStart", *["touchMove"] * 4]):
            x, y = (a + (b - a) * step / 4 for a, b in zip(start, end))
            touch.send(
                "Input.dispatchTouchEvent", {"type": kind, "touchPoints": [{"x": x, "y": y}]}
            )
            page.wait_for_timeout(50)
        touch.send("Input.dispatchTouchEvent", {"type": "touchEnd", "touchPoints": []})

    drawn(page := tab("?rows=30&added=1.5,1.5,1", size=(640, 800), has_touch=True))
    swipe(page, pixel(page, "svm", 1.5, 1.5), pixel(page, "svm", -1, -1.5))
    assert added(page) == pytest.approx([-1, -1.5, 1], abs=0.03)
    page.get_by_role("button", name="Undo").tap()
    assert added(page) == [1.5, 1.5, 1]
    page.get_by_role("link", name="The lift").tap()
    drawn(page)
    swipe(page, pixel(page, "lifted", 0.7, 0.5), pixel(page, "lifted", 0.2, 0.5))
    assert int(drawn(page)["turn"]) == pytest.approx(-35 + 90, abs=4)


def test_during_a_fit_the_old_verdict_is_gone_and_the_old_picture_fades(tab):
    drawn(page := tab("?rows=30"))
    expect(page.get_by_text("✓ Certified")).to_be_visible()
    held = []
    page.route("**/*", lambda route: held.append(route))
    page.get_by_label("C", exact=True).press("End")
    assert not page.get_by_text("✓ Certified").is_visible()
    expect(page.locator(".stage")).to_have_css("opacity", "0.3")
    page.unroute("**/*")
    for route in held:
        with contextlib.suppress(Exception):  # removing the route may have sent it on
            route.continue_()
    assert drawn(page)["C"] == "10000"
    expect(page.get_by_text("✓ Certified")).to_be_visible()


def test_the_page_says_that_the_server_has_gone_and_goes_on_when_it_is_back(tab):
    with serving("--port=0") as own:
        drawn(page := tab("?rows=30&added=1,1,1", at=own))
    expect(page.get_by_role("status")).to_contain_text("connection to marginlab is lost")
    expect(page.get_by_text("✓ Certified")).to_be_hidden()
    page.get_by_label("σ", exact=True).press("End")
    with serving(f"--port={urlsplit(own).port}"):
        expect(page.get_by_text("✓ Certified")).to_be_visible()
        assert drawn(page).items() >= {("sigma", "10"), ("added", "1,1,1")}
        expect(page.get_by_role("status")).to_be_empty()


@pytest.mark.parametrize("view", VIEWS)
@pytest.mark.parametrize("size", [(640, 720), (380, 700), (1280, 720)])
def test_nothing_is_cut_off_in_a_narrow_window(tab, view, size):
    drawn(page := tab(f"?view={view}", size=size))
    edges = page.locator(":is(img, p, a, button, label, .table):visible").evaluate_all(
        """all => all.map(one => one.getBoundingClientRect().right
            + (one.matches(".table") ? 0 : one.scrollWidth - one.clientWidth))"""
    )
    assert max(edges) <= size[0] == page.evaluate("document.documentElement.scrollWidth")


@pytest.mark.parametrize(
    ("query", "sentence"),
    [
        ("?data=blank", "There are no points"),
        ("?data=blank&added=0,0,1", "of one class"),
        ("?sigma=nan", "sigma must be a number"),
        ("?view=<img src=x>", "no view called '<img src=x>'"),
    ],
)
def test_bad_input_is_a_sentence_and_the_page_goes_on(tab, query, sentence):
    page = tab(query)
    expect(page.get_by_role("status")).to_contain_text(sentence)
    page.get_by_label("Data").select_option("sinc")
    expect(page.get_by_text("Training R²")).to_be_visible()
    expect(page.get_by_role("status")).not_to_contain_text(sentence)


def test_the_python_is_copied_and_the_picture_saved(tab):
    drawn(page := tab("?view=lift", permissions=["clipboard-read", "clipboard-write"]))
    with page.expect_download() as saved:
        page.get_by_role("button", name="Save PNG").click()
    assert saved.value.path().read_bytes().startswith(b"\x89PNG")
    page.get_by_role("button", name="Python").click()
    page.get_by_role("button", name="Copy").click()
    expect(page.get_by_role("button", name="Copied")).to_be_visible()
    assert "plot_lift(solution" in page.evaluate("navigator.clipboard.readText()")


def test_a_view_keeps_its_settings_while_another_is_visited(tab):
    before = drawn(page := tab("?rows=30&added=1,1,1"))
    for back in page.get_by_role("link", name="Margins").click, page.go_back:
        page.wait_for_function("history.state === 'Margins'")
        page.get_by_role("link", name="The lift").click()
        assert drawn(page) == {"view": "lift"}
        back()
        expect(page.get_by_text("✓ Certified")).to_be_visible()
        assert drawn(page) == before


def test_smo_is_played_to_the_end(tab):
    drawn(page := tab("?view=smo&rows=10&C=0.3"))
    page.get_by_role("button", name="Step").click()
    assert drawn(page)["step"] == "2"
    page.get_by_role("button", name="Play").click()
    expect(page.get_by_text("now within the tolerance")).to_be_visible()
    expect(page.get_by_role("button", name="Play")).to_be_visible()
    primal, dual = (page.locator(f"[data-figure={key}]").inner_text() for key in ("primal", "dual"))
    assert float(primal) == pytest.approx(float(dual), rel=1e-2)


def test_a_race_ends_with_stop_and_with_its_tab(tab):
    def racing():
        servers = (child for child in psutil.Process().children() if "play" in child.cmdline())
        return any(server.children() for server in servers)

    page = tab("?view=cost&largest=128000")
    page.get_by_role("button", name="Race").click()
    assert within(60, racing)
    page.get_by_role("button", name="Stop").click()
    expect(page.locator("[data-state=stopped]")).to_be_visible()
    assert not racing()
    page.get_by_role("button", name="Race").click()
    assert within(60, racing)
    page.goto("about:blank")
    assert within(30, lambda: not racing())


@pytest.mark.parametrize("strips", [True, False])
def test_it_works_behind_a_proxys_prefix(tab, address, strips):
    class Proxy(http.server.BaseHTTPRequestHandler):
        def do_GET(self):
            if not self.path.startswith("/user/ada/play"):
                return self.send_error(404)
            path = "/" + self.path.removeprefix("/user/ada/play") if strips else self.path
            body = self.rfile.read(int(self.headers.get("Content-Length", 0)))
            onward = http.client.HTTPConnection(urlsplit(address).netloc)
            onward.request(self.command, path, body, dict(self.headers) | {"Host": "hub.invalid"})
            answer = onward.getresponse()
            self.send_response(answer.status)
            self.send_header("Content-Type", answer.getheader("Content-Type"))
            self.end_headers()
            self.wfile.write(answer.read())

        do_POST = do_GET

    with http.server.ThreadingHTTPServer(("127.0.0.1", 0), Proxy) as proxy:
        threading.Thread(target=proxy.serve_forever, daemon=True).start()
        drawn(page := tab("?rows=30", at=f"http://127.0.0.1:{proxy.server_port}/user/ada/play"))
        page.get_by_label("σ", exact=True).press("Home")
        assert drawn(page)["sigma"] == "0.01"
        proxy.shutdown()


def test_only_this_machine_and_its_own_page_are_served(address):
    port = urlsplit(address).port
    listening = [
        c.laddr.ip for c in psutil.net_connections() if c.laddr.port == port and not c.raddr
    ]
    assert listening == ["127.0.0.1"]

    def status(method, body=None, **headers):
        connection = http.client.HTTPConnection("127.0.0.1", port, timeout=30)
        connection.request(method, "/", body, {k.replace("_", "-"): v for k, v in headers.items()})
        return connection.getresponse().status

    json = {"Content_Type": "application/json"}
    assert (status("GET"), status("POST", "{}", **json)) == (200, 200)
    assert status("GET", Host="other.invalid") == status("POST", "{}", Host="x", **json) == 403
    assert status("POST", "{}", Content_Type="text/plain") == 415  # which any site may send
    assert status("OPTIONS") == 501  # so no other site gets leave to send JSON
    assert status("POST", "{", **json) == 400
    assert status("POST", **json, Content_Length="9999999") == 413


def test_a_port_in_use_exits_2(cli, address, monkeypatch):
    monkeypatch.setattr("signal.signal", lambda *_: None)
    found = cli("play", "--port", urlsplit(address).port)
    assert (found.code, "is in use; give another with --port" in found.err) == (2, True)


def test_in_jupyterlab_a_lessons_view_follows_its_slider_over_jupyters_own_port(tab, tmp_path):
    def is_up():
        with socket.socket() as probe:
            return probe.connect_ex(("127.0.0.1", port)) == 0

    write_handouts(tmp_path / "class", with_answers=False)
    with socket.create_server(("127.0.0.1", 0)) as free:
        port = free.getsockname()[1]
    command = [sys.executable, "-m", "jupyterlab", "--no-browser", "--allow-root", f"--port={port}"]
    command += ["--ip=127.0.0.1", "--IdentityProvider.token=test", "--LabApp.news_url=None"]
    command += ["--LabApp.check_for_updates_class=jupyterlab.NeverCheckForUpdate"]
    command += ["--LabApp.extension_manager=readonly", "--LabApp.expose_app_in_browser=True"]
    homes = {f"JUPYTER_{kind}_DIR": str(tmp_path / kind) for kind in ("CONFIG", "DATA", "RUNTIME")}
    environment = os.environ | homes | {"MPLBACKEND": "module://matplotlib_inline.backend_inline"}
    with subprocess.Popen(command, cwd=tmp_path / "class", env=environment) as jupyter:
        try:
            assert within(120, is_up)
            at = f"http://127.0.0.1:{port}/lab/tree/5-gaussian-kernel.ipynb"
            page = tab("?token=test", at=at, size=(1400, 1000))
            expect(page.get_by_text("| Idle")).to_be_visible()
            page.evaluate(
                """async () => {
                    const { content } = jupyterapp.shell.currentWidget
                    const isLive = (cell) => cell.model.getMetadata("tags")?.includes("live")
                    content.activeCellIndex = content.widgets.findIndex(isLive)
                    await jupyterapp.commands.execute("notebook:run-cell")
                    await content.scrollToItem(content.activeCellIndex, "start")
                }"""
            )
            picture = page.locator("img[data-name=svm]")
            expect(picture).to_have_attribute("alt", "SVM, σ = 0.05, C = 10, on moons")
            before = picture.get_attribute("src")
            page.get_by_label("σ", exact=True).press("ArrowRight")
            expect(picture).to_have_attribute("alt", "SVM, σ = 0.063, C = 10, on moons")
            assert picture.get_attribute("src") != before
            expect(page.get_by_text("✓ Certified")).to_be_visible()
            page.locator("[data-complete=true]").wait_for()
            page.evaluate("jupyterapp.shell.currentWidget.sessionContext.restartKernel()")
            expect(page.locator(".marginlab [role=status]")).to_contain_text("Run this cell again")
            expect(page.get_by_text("✓ Certified")).to_be_hidden()
        finally:
            jupyter.terminate()
