"""The studies that ship with marginlab. They are ordinary study files."""

from pathlib import Path

BUILT_IN = {path.stem: path for path in sorted(Path(__file__).with_name("builtin").glob("*.toml"))}
