"""Notebooks from the Markdown files in this folder.

Each block of Python becomes a cell, and so does the text between two blocks. A word after the
block's language gives its role:

    live      shows a view of the playground
    exercise  is for the student to finish, at each `name = ...`
    answer    takes the exercise's place in the copy with answers
    check     fails until the exercise is right

A paragraph that starts with **Answer.** is left out of the students' copy too.
"""

import json
import re
from collections.abc import Iterator
from pathlib import Path

FOLDER = Path(__file__).parent
PARTS = re.compile(
    r"^```python ?(?P<role>\w*)\n(?P<code>.*?)\n```$|^(?P<answer>\*\*Answer\.\*\*.*?)(?=\n\n)",
    re.MULTILINE | re.DOTALL,
)
BLANK = re.compile(r"^(\w+) = \.\.\.", re.MULTILINE)
UNRUN: dict[str, object] = {"execution_count": None, "outputs": []}
KERNEL = {"name": "python3", "display_name": "Python 3", "language": "python"}


def _cells(text: str) -> Iterator[tuple[str, str, str]]:
    """Yield each cell's type, role and source."""
    end, blanks = 0, []
    for part in PARTS.finditer(text):
        yield "markdown", "", text[end : part.start()].strip()
        end, role, code = part.end(), part["role"], part["code"]
        if role == "exercise":
            blanks = BLANK.findall(code)
        elif role == "check":
            filled = [f'assert {name} is not ..., "Fill in {name} above."' for name in blanks]
            code = "\n".join(
                ["# Run this cell to check your work.", *filled, code, 'print("Right.")']
            )
        yield ("markdown", "answer", part["answer"]) if part["answer"] else ("code", role, code)
    yield "markdown", "", text[end:].strip()


def notebook(source: Path, with_answers: bool) -> str:
    """Return a lesson as the text of a notebook that has not been run."""
    text = re.sub(r"\]\(([\w-]+)\.md\)", r"](\1.ipynb)", source.read_text("utf-8"))
    left_out, cells = "exercise" if with_answers else "answer", []
    for number, (kind, role, content) in enumerate(_cells(text)):
        if content and role != left_out:
            cell = {"cell_type": kind, "id": f"cell-{number}", "source": content}
            unrun = UNRUN if kind == "code" else {}
            cells.append({**cell, "metadata": {"tags": [role] if role else []}, **unrun})
    whole = {"cells": cells, "metadata": {"kernelspec": KERNEL}, "nbformat": 4, "nbformat_minor": 5}
    return json.dumps(whole, indent=1, ensure_ascii=False) + "\n"


def write_handouts(folder: Path, with_answers: bool) -> list[Path]:
    """Write every notebook, or none if that would replace someone's work."""
    texts = {
        folder / f"{source.stem}.ipynb": notebook(source, with_answers).encode()
        for source in sorted(FOLDER.glob("*.md"))
    }
    for path, text in texts.items():
        if path.exists() and path.read_bytes() != text:
            raise ValueError(
                f"{path} exists and differs, so it may hold someone's work; give another folder, "
                "or delete that file"
            )
    folder.mkdir(parents=True, exist_ok=True)
    for path, text in texts.items():
        path.write_bytes(text)
    return list(texts)
