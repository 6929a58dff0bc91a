"""What runs in the browser. The scripts are joined into one module, which needs no other file."""

from pathlib import Path

FOLDER = Path(__file__).parent


def script() -> str:
    names = "widgets", "picture", "playground", "hosts"
    return "\n".join((FOLDER / f"{name}.js").read_text("utf-8") for name in names)


def style() -> str:
    return (FOLDER / "style.css").read_text("utf-8")
