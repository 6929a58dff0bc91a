"""Write everything that a run's folder derives from its store."""

import base64
import io
import re
import warnings
from pathlib import Path

import jinja2
import matplotlib
from matplotlib.figure import Figure

from marginlab.solvers.files.atomic import replacing, write_text

from ..results.table import Run, write_csv
from . import (
    curves,
    overview,
    published,
    routes,
    scaling,
    setup,
    significance,
    sparsity,
    sweeps,
    verdicts,
)
from .latex import as_latex, caption_of, latex_document
from .section import Evidence, Picture, Section
from .table import Best, as_markdown, without_shared_settings

SECTIONS = (  # each gives None if the results do not support it
    verdicts.refuted,
    published.published,
    overview.overview,
    overview.paper_tables,
    curves.anytime,
    curves.fronts,
    sweeps.over_grids,
    scaling.over_sizes,
    sparsity.support_vectors,
    sweeps.over_dimensions,
    sweeps.over_tolerances,
    significance.across_data_sets,
    setup.setup,
    routes.routes,
    verdicts.unfinished,
)
MAIN_FIGURES = (
    "anytime-1",
    "front-1",
    "scaling-1",
    "times",
)  # the first that there is opens the page
ROWS_UNFOLDED, ROWS_SHOWN = 20, 1000  # of a table in the page; its files have all of them
WRITTEN = ".derived"  # lists the figures and tables, so that outdated ones can be removed


def write_report(run: Run, out: Path) -> list[str]:
    """Write the CSV, tables, figures and page, each atomically, and return the findings."""
    write_csv(run.rows, out / "results.csv")
    if len(run.earlier) or (out / "earlier-results.csv").exists():
        write_csv(run.earlier, out / "earlier-results.csv")
    evidence = Evidence(run)
    sections = [found for make in SECTIONS if len(run.results) and (found := make(evidence))]
    files = _derived_files(sections)
    _replace_derived(out, files)
    findings = [finding for section in sections for finding in section.findings]
    if len(run.rows) < run.planned:
        findings.insert(
            0, f"This run is unfinished: {len(run.rows):,} of {run.planned:,} trials are done."
        )
    if run.results.shared.isin([True]).any():
        findings.append("Times marked ‡ were taken while trials shared a machine.")
    findings += run.description.get("repeats", ())
    pictures = {picture.name: picture for section in sections for picture in section.pictures}
    pages = jinja2.Environment(
        loader=jinja2.FileSystemLoader(Path(__file__).parent), autoescape=True
    )
    page = pages.get_template("report.jinja").render(
        **run.description,
        findings=findings,
        sections=sections,
        main=next((pictures[name] for name in MAIN_FIGURES if name in pictures), None),
        shortened=without_shared_settings,
        unfolded=ROWS_UNFOLDED,
        machines=run.results.machine.dropna().unique(),
        threads=[f"{count:g}" for count in run.results.threads.dropna().unique()],
        shown=ROWS_SHOWN,
        is_best=lambda entry: isinstance(entry, Best),
        png=lambda picture: base64.b64encode(files[f"figures/{picture.name}.png"]).decode(),
    )
    write_text(out / "report.html", page)
    return findings


def _derived_files(sections: list[Section]) -> dict[str, bytes]:
    tables = [table for section in sections for table in section.tables + section.details]
    files = {"tables/all.tex": latex_document(tables).encode()}
    for table in tables:
        files[f"tables/{table.name}.md"] = as_markdown(table).encode()
        files[f"tables/{table.name}.tex"] = as_latex(table).encode()
        files[f"tables/{table.name}.caption.txt"] = f"{caption_of(table)}\n".encode()
    with warnings.catch_warnings(record=True, action="always") as said:  # matplotlib says much
        for section in sections:
            for picture in section.pictures:
                files |= _rendered(picture)
    glyphs = (re.match(r"Glyph (\d+) .*missing from", str(one.message)) for one in said)
    letters = {chr(int(found[1])) for found in glyphs if found}
    if lacking := sorted(filter(str.isprintable, letters)):
        warnings.warn(
            f"the figures' font lacks {' '.join(lacking[:10])}, so they show boxes; change the "
            "labels, or name another font as `font.family` in a matplotlibrc file",
            stacklevel=2,
        )
    return files


def _rendered(picture: Picture) -> dict[str, bytes]:
    files = {}
    with matplotlib.rc_context({"pdf.fonttype": 42}):
        figure = Figure(picture.size, layout="constrained")
        picture.draw(figure.subplots(*picture.shape, squeeze=False))
        for kind, metadata in (("png", None), ("pdf", {"CreationDate": None})):
            figure.savefig(buffer := io.BytesIO(), format=kind, dpi=150, metadata=metadata)
            figure.set_layout_engine("none")  # once is enough
            files[f"figures/{picture.name}.{kind}"] = buffer.getvalue()
    return files


def _replace_derived(out: Path, files: dict[str, bytes]) -> None:
    before = (out / WRITTEN).read_text().split() if (out / WRITTEN).exists() else []
    for folder in ("figures", "tables"):
        (out / folder).mkdir(exist_ok=True)
        for path in (out / folder).iterdir():
            if (name := f"{folder}/{path.name}") in before and name not in files:
                path.unlink()
    write_text(out / WRITTEN, "\n".join(files))
    for name, content in files.items():
        with replacing(out / name) as file:
            file.write(content)
