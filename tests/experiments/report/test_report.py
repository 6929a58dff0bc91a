import subprocess

import numpy as np
import pandas as pd
import pytest

from helpers import needs_program
from marginlab.experiments import run
from marginlab.experiments.report.table import Table, as_markdown

AWKWARD = ["a_b & 50% <b>", "=1+1", r"$\x$ é 猫 | [#]~^{", "_d", "e"]


@pytest.fixture(scope="module")
def out(tmp_path_factory):
    def twonorm(**keys):
        return {"name": "twonorm", "rows": 80} | keys

    cases = [
        {"datasets": [twonorm(label=name, features=2 + k) for k, name in enumerate(AWKWARD)]},
        {"C": [1, 10], "kernels": {"name": "gaussian", "sigma": [2, 4]}},
        {"sizes": [10, 20, 40], "expect": {"column": "exponent", "value": 50, "within": 1}},
        {"tol": [0.1, 0.01]},
    ]
    study = {"title": "<script>", "datasets": twonorm(), "solvers": ["smo", "libsvm"], "folds": 2}
    run(study | {"cases": cases}, folder := tmp_path_factory.mktemp("report"))
    return folder


def test_it_has_the_sections_that_the_data_supports_and_opens_offline(out):
    page = (out / "report.html").read_text("utf-8")
    for text in (
        "Published beside",
        "would overstate",
        "Scaling with M",
        "certified gap",
        "Friedman",
        "To repeat",
    ):
        assert text in page
    for text in ("Primal against dual", "did not converge", "http:", "https:"):
        assert text not in page
    assert (
        page.count('src="data:')
        == len([*out.glob("figures/*.pdf")])
        == len([*out.glob("figures/*.png")])
    )


def test_an_expected_exponent_is_set_against_the_slope_of_the_times(out):
    rows = pd.read_csv(out / "results.csv").dropna(subset="size")
    lines = (out / "tables" / "published.md").read_text("utf-8").splitlines()[-2:]
    for line, (label, own) in zip(lines, rows.groupby("label", sort=False), strict=True):
        _, _, _, solver, _, _, _, measured, verdict, *_ = map(str.strip, line.split("|"))
        slope = np.polyfit(np.log(own.n_train), np.log(own.fit_seconds), 1)[0]
        assert (solver, verdict) == (label, "**missed**")
        assert float(measured) == pytest.approx(slope, abs=1e-4)


def test_it_says_when_significance_is_impossible(out):
    page = (out / "report.html").read_text("utf-8")
    assert "significance is impossible" in page  # the solvers' accuracies tie


def test_users_text_stays_text(out):
    page = (out / "report.html").read_text("utf-8")
    assert "a_b &amp; 50% &lt;b&gt;" in page
    assert "<b>" not in page
    assert "<script>" not in page
    assert "'=1+1" in set(pd.read_csv(out / "results.csv").dataset)
    assert r"a{\_}b {\&} 50{\%} {\ensuremath{<}}b" in (out / "tables" / "time.tex").read_text()
    assert r"| a\|b \*c\* &lt;i> |" in as_markdown(Table("t", "", ["h"], [["a|b\n*c* <i>"]]))


@needs_program("pdflatex")
def test_the_tables_compile(out, tmp_path):
    inputs = "\n\n".join(
        rf"\input{{{p.name}}}" for p in out.glob("tables/*.tex") if p.stem != "all"
    )
    (tmp_path / "paper.tex").write_text(
        rf"\documentclass{{article}}\usepackage{{booktabs,longtable}}\begin{{document}}{inputs}\end{{document}}"
    )
    for source in ("all.tex", tmp_path / "paper.tex"):
        command = [
            "pdflatex",
            "-halt-on-error",
            "-interaction=batchmode",
            f"-output-directory={tmp_path}",
            source,
        ]
        subprocess.run(command, cwd=out / "tables", check=True)


def test_a_solver_that_gives_up_is_not_the_fastest(tmp_path, no_figures):
    solvers = [{"name": "smo", "label": "quitter", "max_iter": 1}, "qp"]
    rows = run({"datasets": {"name": "moons", "rows": 200}, "solvers": solvers}, tmp_path)
    assert "max_iter" in rows.message[rows.label == "quitter"].iloc[0]
    assert "qp was the fastest" in (tmp_path / "report.html").read_text("utf-8")
    *_, quitter, qp, _ = (tmp_path / "tables" / "time.md").read_text("utf-8").split("|")
    assert "tests of accuracy are left out" in (tmp_path / "report.html").read_text("utf-8")
    assert ("*" in quitter, "*" in qp, "×" in qp) == (False, True, False)
