import random
import re
import subprocess

import numpy as np
import pytest

from helpers import needs_data, needs_program
from marginlab.experiments import run
from marginlab.experiments.report.latex import as_latex, caption_of
from marginlab.experiments.report.table import Best, Table
from marginlab.experiments.results.columns import MEASURES, Kind, of_kind
from marginlab.experiments.study.builtins import BUILT_IN

pytestmark = needs_program("pdflatex")


def overfull(paths, folder, scaling=False):
    """pdflatex's complaints about these tables in a plain article, in which none may be scaled."""
    unscaled = "" if scaling else r"\renewcommand\resizebox[3]{#3}"
    body = "\n\n".join(rf"\input{{{path}}}" for path in paths)
    preamble = rf"\documentclass{{article}}\usepackage{{booktabs,graphicx,longtable}}{unscaled}"
    (folder / "paper.tex").write_text(rf"{preamble}\begin{{document}}{body}\end{{document}}")
    command = ["pdflatex", "-halt-on-error", "-interaction=batchmode", "-draftmode", "paper.tex"]
    subprocess.run(command, cwd=folder, check=True, capture_output=True)
    return re.findall("Overfull.*", (folder / "paper.log").read_text("latin-1"))


def invented_rows(trials, *_):
    """Figures as long as real ones get, without the hours that fitting would take."""
    rng = np.random.default_rng(0)
    for trial in trials:
        row = {name: rng.uniform(0.1, 1) for name in MEASURES} | trial.grid[0]
        row |= {
            name: rng.integers(10**6).item() for name in of_kind(Kind.COUNT) if name in MEASURES
        }
        row |= {"iterations": rng.integers(10**8).item(), "fit_seconds": 10 ** rng.uniform(-3, 2)}
        row |= {"kkt": rng.uniform(0, 1.2e-3), "bias_error": 0, "gap": 1e-5, "instance": "one"}
        row |= {"dual_objective": 123456.7, "primal_objective": 123457.0, "loss": "svm"}
        shape = {"n_train": trial.settings["size"] or 1000, "n_features": 20}
        yield trial, row | shape | {"status": "converged", "machine": "one", "cell": "[0, 0, 0]"}


@pytest.mark.end_to_end
@pytest.mark.parametrize(
    "name",
    [
        n if n in ("quick", "scaling", "sparsity") else pytest.param(n, marks=needs_data)
        for n in BUILT_IN
    ],
)
def test_a_copy_of_a_built_in_study_has_tables_that_fit(
    name, cli, tmp_path, monkeypatch, no_figures
):
    monkeypatch.setattr("marginlab.experiments.running.runner._rows", invented_rows)
    assert cli("init", name).code == 0
    assert cli("init", name).code == 2  # it would replace the user's file
    run(f"{name}.toml", "out")
    tables = [path for path in tmp_path.glob("out/tables/*.tex") if path.stem != "all"]
    assert len(tables) > 5
    assert overfull(tables, tmp_path) == []


def test_any_table_fits_and_the_check_can_fail(tmp_path):
    rng = random.Random(0)
    words = ["a", "RandomForestClassifier", "W" * 40, "γ=0.05,", "猫猫", "x_1%", "least squares"]

    def text():
        return " ".join(rng.choices(words, k=rng.randint(1, 5)))

    for k in range(12):
        figures = ["1,234,567 ± 12,345", Best("0.0123 ± 0.0011§ (12×)"), "–", "9.1 (approximate)"]
        width, length = rng.randint(1, 12), rng.choice([1, 8, 60])
        rows = [[text(), text(), *rng.choices(figures, k=width)] for _ in range(length)]
        table = Table("t", "", [text() for _ in rows[0]], rows, 2)
        (tmp_path / f"{k}.tex").write_text(as_latex(table))
    assert overfull([f"{k}.tex" for k in range(12)], tmp_path, scaling=True) == []
    (tmp_path / "wide.tex").write_text(r"\begin{tabular}{l}" + "wide " * 40 + r"\end{tabular}")
    assert overfull(["wide.tex"], tmp_path)


def test_shared_settings_move_to_the_caption():
    rows = [["a", "gaussian, C=1, standard", "1"], ["b", "gaussian, C=2, standard", "2"]]
    table = Table("t", "Time.", ["data set", "setting", "smo"], rows, 2)
    assert caption_of(table) == "Time. Throughout: gaussian, standard."
    assert r"b & C=2 & 2 \\" in as_latex(table)
