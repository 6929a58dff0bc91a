"""What the views answer, without a browser."""

import ast
import base64
import importlib
import io
import re
from pathlib import Path
from urllib.parse import parse_qsl
from xml.etree import ElementTree

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from matplotlib import pyplot
from matplotlib.figure import Figure
from PIL import Image

from helpers import within
from marginlab.experiments import playground
from marginlab.experiments.playground import race
from marginlab.experiments.playground.margins import KERNELS, PROBLEMS, Margins
from marginlab.experiments.playground.steps_view import move_text
from marginlab.experiments.playground.tabs import VIEWS, Tabs
from marginlab.experiments.playground.track import NO_FORECASTS

pytestmark = pytest.mark.filterwarnings("ignore:FigureCanvasAgg is non-interactive")


class Visitor:
    """Stands in for the page."""

    def __init__(self, query):
        self.tabs, self.answer = Tabs(), {"query": query}
        self.do({"kind": "redraw"})

    def do(self, *actions):
        request = {"tab": "one", "query": self.answer["query"], "actions": actions}
        room = {"width": 50, "height": 30, "em": 6}
        self.answer = self.tabs.answer(
            request | {"idle": not actions, "room": room, "view": self.answer.get("view")}
        )
        assert "error" not in self.answer, self.answer
        return self

    def set(self, **values):
        return self.do(*({"kind": "set", "name": k, "value": str(v)} for k, v in values.items()))

    def press(self, name):
        return self.do({"kind": "press", "name": name})

    def rest(self):
        assert within(200, lambda: self.do().answer["again"] is None)
        return self

    @property
    def text(self):
        return " ".join([self.answer["remark"], self.answer["message"], *self.answer["captions"]])

    @property
    def values(self):
        return dict(parse_qsl(self.answer["query"]))

    def widget(self, name):
        return next(one for one in self.answer["widgets"] if one["name"] == name)

    def run_python(self, capsys):
        """Return what its program prints, and how many axes it draws on."""
        capsys.readouterr()
        exec(self.answer["python"], {})
        axes = [ax for ax in pyplot.gcf().axes if ax.has_data()]
        pyplot.close("all")
        lines = capsys.readouterr().out.splitlines()
        return [
            tuple(line.split(": ")) for line in lines if re.fullmatch(r"[\w -]+: \S+", line)
        ], axes

    def agrees_with_its_python(self, capsys):
        printed, axes = self.run_python(capsys)
        shown = re.findall(r'data-figure="(.*?)">(.*?)<', self.text)
        panels = [p for column in self.answer["columns"] for p in column if p["name"] != "nothing"]
        assert shown
        assert (sorted(printed), len(axes)) == (sorted(shown), len(panels))
        return axes


def changes(kind):
    widgets = {name: control.widget() for name, control in kind.controls().items()}
    values = {name: w.get("stops", w.get("options")) for name, w in widgets.items() if w}
    return st.sampled_from([*values]).flatmap(
        lambda name: st.tuples(st.just(name), st.sampled_from(values[name]))
    )


@pytest.mark.parametrize("view", VIEWS.values())
@settings(max_examples=150)
@given(data=st.data())
def test_the_address_holds_whatever_the_controls_can_reach(view, data):
    found = view.kind()
    for name, value in data.draw(st.lists(changes(view.kind), max_size=12)):
        found = found.changed(**{name: found.controls()[name].parse(str(value))})
        assert view.kind.read(dict(parse_qsl(found.query(), keep_blank_values=True))) == (found, "")


def test_a_regression_keeps_no_noise_and_leaves_no_labels_flipped():
    visitor = Visitor("rows=20").set(problem="regression")
    assert visitor.widget("noise")["value"] == "0.1"
    assert Visitor(visitor.set(noise=0).answer["query"]).widget("noise")["value"] == "0"
    assert visitor.set(noise=0.3, problem="soft margin").widget("noise")["value"] == "0"


def test_a_point_placed_by_hand_outlives_other_data():
    visitor = Visitor("rows=20&added=1.9,1.9,1").set(rows=30, data="circles")
    assert visitor.values["added"] == "1.9,1.9,1"
    assert visitor.answer["columns"][0][0]["limits"][1] >= 1.9
    assert "Undo brings them back" in visitor.set(data="sinc").text


@pytest.mark.parametrize(("problem", "kernel"), list(zip(PROBLEMS, [*KERNELS, *KERNELS])))
def test_each_problems_python_gives_its_figures_and_its_map(problem, kernel, capsys):
    found = Margins().changed(problem=problem, kernel=kernel, rows=30, nu=0.6)
    visitor = Visitor(found.without(3).with_point(0.5, 0.25, 1).without(3).query()).rest()
    drawn = visitor.agrees_with_its_python(capsys)[1].collections[0].get_array()
    np.testing.assert_allclose(
        drawn.filled(np.nan), visitor.tabs.tabs["one"].view.scores, atol=0.01
    )


@pytest.mark.parametrize(
    "query",
    [
        "rows=1100&beside=ridge",
        "data=blank&added=0,0,1,1,1,-1",
        "problem=novelty&beside=ridge&rows=30",
        "view=smo&step=7",
        "view=lift&turn=20",
    ],
)
def test_other_views_agree_with_their_python(query, capsys):
    Visitor(query).rest().agrees_with_its_python(capsys)


def test_a_boundary_without_a_margin_has_no_score_on_the_map_or_in_the_program(capsys):
    visitor = Visitor("problem=nu-classification&kernel=linear&nu=0.01&noise=0.2&rows=60").rest()
    scores = visitor.tabs.tabs["one"].view.scores
    assert np.isnan(scores[0, 0]) and np.nanmin(scores) > 0.6
    assert "A dash has no margin" in visitor.text
    exec(visitor.answer["python"], program := {})
    pyplot.close("all")
    assert "not certified" in capsys.readouterr().out
    np.testing.assert_array_equal(program["scores"], scores)


def test_the_python_of_an_infeasible_problem_prints_no_accuracy(capsys):
    visitor = Visitor("problem=hard margin&kernel=linear&rows=40&beside=ridge")
    assert "no straight line separates" in visitor.text
    assert visitor.run_python(capsys)[0] == []


@pytest.mark.parametrize(
    ("query", "cause"),
    [
        ("problem=hard margin&kernel=linear", "no straight line"),
        ("problem=hard margin&kernel=polynomial&degree=2&noise=0.3&rows=40", "of this degree"),
        ("problem=hard margin&sigma=10&noise=0.3&rows=40", "can separate any distinct points"),
        ("problem=hard margin&data=blank&added=0,0,1,0,0,-1", "in the same place"),
        ("problem=nu-classification&kernel=linear&nu=0.01&noise=0.3", "no margin is left"),
        ("problem=nu-classification&sigma=2&nu=0.05&noise=0.2", "no margin is left"),
        (
            "problem=nu-classification&data=blank&added=0,0,1,1,0,1,2,1,1,1,1,-1&nu=0.9",
            "over 0.5. Lower ν",
        ),
        ("solver=libsvm&kernel=polynomial&degree=8&C=10000&noise=0.3&rows=60", "before it proved"),
    ],
)
def test_a_fit_that_fails_is_not_certified_and_the_advice_names_controls_that_are_there(
    query, cause
):
    visitor = Visitor(query)
    message = visitor.answer["message"]
    assert cause in message
    assert "✓" not in visitor.text
    hidden = [one["title"] for one in visitor.answer["widgets"] if one.get("hidden")]
    assert not {*re.findall(r"\w+", message)} & {*hidden, "tol", "nu", "weights"}


@pytest.mark.parametrize("query", ["C=0.01", "C=10000", "C=10000&data=circles", "data=sinc&C=1000"])
def test_an_ordinary_fit_is_certified_at_any_c(query):
    assert "✓ Certified" in Visitor(query).text


def test_the_map_has_no_frame_for_settings_outside_it():
    def has_frame(visitor):
        image = Image.open(io.BytesIO(base64.b64decode(visitor.answer["columns"][1][0]["image"])))
        return bool((np.abs(np.asarray(image, int) - [0xD5, 0x5E, 0]).sum(axis=2) < 60).any())

    visitor = Visitor("rows=20").rest()
    assert has_frame(visitor)
    assert "between cells" in visitor.set(sigma=0.05).text
    assert not has_frame(visitor.set(sigma=10))
    assert "outside this map" in visitor.text


def test_the_update_slider_ends_with_the_run():
    visitor = Visitor("view=smo&step=900")
    last = re.search(r'"updates">(\d+)', visitor.text)[1]
    assert visitor.values["step"] == visitor.widget("step")["value"] == last
    assert visitor.widget("step")["stops"][-1] == int(last)
    assert visitor.press("Play").values["step"] == "0"
    assert visitor.do().widget("step")["value"] == "1"


@given(st.floats(0, 1000), st.floats(1e-12, 1))
def test_the_two_ends_of_a_move_never_print_alike(before, step):
    first, second = move_text(before, before + step).split(" → ")
    assert float(first) < float(second)


@pytest.mark.parametrize("view", VIEWS)
def test_every_view_saves_as_svg_and_png(view):
    saves = ({"kind": "save", "format": kind} for kind in ("svg", "png"))
    svg, png = (
        base64.b64decode(f["content"]) for f in Visitor(f"view={view}").do(*saves).answer["files"]
    )
    assert ElementTree.fromstring(svg).tag.endswith("svg")
    assert Image.open(io.BytesIO(png)).size == (1920, 1080)


@pytest.mark.parametrize("view", VIEWS)
@pytest.mark.parametrize("width", [21, 42, 70])
def test_no_title_label_or_legend_is_cut_off(view, width):
    tabs, room = Tabs(), {"width": width, "height": 30, "em": 14}
    tabs.answer({"tab": "", "query": f"view={view}", "actions": [], "idle": False, "room": room})
    assert tabs.tabs[""].canvases
    for canvas in tabs.tabs[""].canvases.values():
        ax, figure = canvas.ax, canvas.figure
        for part in [ax.title, ax.xaxis.label, ax.yaxis.label, *figure.legends]:
            box = part.get_window_extent()
            assert all(figure.bbox.padded(1).contains(*corner) for corner in box.corners()), part


def test_the_animation_has_a_frame_for_each_update():
    visitor = Visitor("view=smo&rows=10&C=0.3").do({"kind": "save", "format": "gif"})
    animation = Image.open(io.BytesIO(base64.b64decode(visitor.answer["files"][0]["content"])))
    assert animation.n_frames == len(visitor.widget("step")["stops"]) > 3


@pytest.mark.end_to_end
def test_a_race_says_what_it_runs_marks_its_guesses_and_shows_only_its_own_settings(cli, capsys):
    visitor = Visitor("view=cost&largest=500&solvers=smo,ridge").press("Race")
    assert "Fit 1 of 18: smo on 125 points" in visitor.text
    assert "(a guess)" in visitor.rest().text
    visitor.agrees_with_its_python(capsys)
    assert 'data-rows="0"' in visitor.set(data="moons").text
    query = visitor.set(data="twonorm").answer["query"]
    for visitor.answer["query"] in "view=lift", query:
        visitor.do({"kind": "go"})
    assert 'data-rows="18"' in visitor.text
    visitor.tabs = Tabs()
    assert "any earlier race is lost" in visitor.do().text


@pytest.mark.end_to_end
def test_a_solver_that_ran_out_of_time_is_given_no_larger_size(monkeypatch):
    monkeypatch.setattr(race, "TIME_LIMIT", 1e-6)
    visitor = Visitor("view=cost&largest=128000&solvers=qp").press("Race").rest()
    assert "at M = 125, and left the race" in visitor.text
    assert "'sizes': [250]" not in visitor.answer["python"]
    assert visitor.tabs.tabs["one"].view.track.rows["size"].nunique() < len(race.SIZES)


def test_one_slow_timing_moves_no_point_of_the_race():
    times = {"size": [500] * 3 + [1000] * 3, "fit_seconds": [2, 2, 2, 14, 3, 3]}
    rows = pd.DataFrame(times).assign(label="smo", status="converged", time_limit=20)
    ax = race.draw_race(Figure().add_subplot(), rows, NO_FORECASTS, 1000)
    assert ax.lines[0].get_xydata().tolist() == [[500, 2], [1000, 3]]


def test_a_request_that_makes_no_sense_gets_an_error_for_an_answer():
    assert "KeyError" in Tabs().answer({"tab": "one"})["error"]


def test_it_imports_only_public_names():
    for path in Path(playground.__file__).parent.glob("*.py"):
        for node in ast.walk(ast.parse(path.read_text("utf-8"))):
            if isinstance(node, ast.ImportFrom):
                assert node.level < 2
                if (node.module or "").startswith("marginlab."):
                    public = importlib.import_module(node.module).__all__
                    assert {name.name for name in node.names} <= {*public}
