"""Put the stored notebooks and results/ into the manual, so that neither is kept twice."""

from pathlib import Path
from typing import Any

from mkdocs.structure.files import File, InclusionLevel
from nbconvert import MarkdownExporter

ROOT = Path(__file__).parents[1]


def on_files(files: Any, config: Any) -> Any:
    for notebook in sorted(ROOT.glob("docs/lessons/*.ipynb")):
        text, resources = MarkdownExporter().from_filename(
            str(notebook), {"unique_key": notebook.stem}
        )
        for name, content in {f"{notebook.stem}.md": text, **resources["outputs"]}.items():
            files.append(File.generated(config, f"lessons/{name}", content=content))
    for path in sorted(ROOT.glob("results/**/*.*")):
        name, unlisted = path.relative_to(ROOT).as_posix(), InclusionLevel.NOT_IN_NAV
        files.append(File.generated(config, name, abs_src_path=str(path), inclusion=unlisted))
    return files


def on_page_markdown(markdown: str, **_: Any) -> str:
    """In the repository results/ is beside docs/, and in the manual it is inside."""
    return markdown.replace("](../results/", "](results/").replace(".ipynb)", ".md)")
