"""Put results/ and the lessons that `make lessons` has run into the manual, without the answers."""

from pathlib import Path
from typing import Any

import nbformat
from mkdocs.structure.files import File, InclusionLevel
from nbconvert import MarkdownExporter

ROOT = Path(__file__).parents[1]
HIDDEN = {"answer", "check"}


def on_files(files: Any, config: Any) -> Any:
    for path in sorted(ROOT.glob("build/lessons/*.ipynb")):
        lesson = nbformat.read(path, as_version=4)
        lesson.cells = [cell for cell in lesson.cells if not HIDDEN & {*cell.metadata.tags}]
        for cell in lesson.cells:
            if "live" in cell.metadata.tags:
                cell.outputs = []
        text, resources = MarkdownExporter().from_notebook_node(lesson, {"unique_key": path.stem})
        for name, content in {f"{path.stem}.md": text, **resources["outputs"]}.items():
            files.append(File.generated(config, f"lessons/{name}", content=content))
    for path in sorted(ROOT.glob("results/**/*.*")):
        name, unlisted = path.relative_to(ROOT).as_posix(), InclusionLevel.NOT_IN_NAV
        files.append(File.generated(config, name, abs_src_path=str(path), inclusion=unlisted))
    return files


def on_page_markdown(markdown: str, **_: Any) -> str:
    """Mend the links to results/ and the lessons, which in the repository are outside docs/."""
    markdown = markdown.replace("](../experiments/lessons/", "](lessons/")
    return markdown.replace("](../results/", "](results/").replace(".ipynb)", ".md)")
