"""Write an export's files, and replace or remove only those that an earlier export wrote.

LIBSVM's formats have no room for a mark of ours, and `svm-train` and `svm-scale` write the same
ones. So a hidden file beside the export keeps the hash of each file that was written.
"""

import contextlib
import hashlib
import json
import warnings
from pathlib import Path

from .atomic import write_text

VERSION = 1


def write_export(path: Path, texts: dict[str, str | None]) -> list[Path]:
    """Write each text to `path` plus its suffix, and return those files. None removes the file."""
    record, earlier = path.parent / f".{path.name}.export", {}
    with contextlib.suppress(OSError, ValueError, LookupError, TypeError):
        earlier = dict(json.loads(record.read_bytes())["sha256"])
    files = {suffix: Path(f"{path}{suffix}") for suffix in texts}
    found = {suffix: _hash_of_file(file) for suffix, file in files.items() if file.exists()}
    new = {suffix: _hash(text) for suffix, text in texts.items() if text is not None}
    for suffix in new.keys() & found.keys():
        if found[suffix] not in (earlier.get(suffix), new[suffix], _hash("")):
            raise ValueError(
                f"{files[suffix]} exists, and is not as an earlier export left it; "
                "remove it, or give the export another name"
            )
    for suffix, text in texts.items():
        if text is not None:
            write_text(files[suffix], text)
        elif suffix in found and found[suffix] == earlier.get(suffix):
            files[suffix].unlink()
        elif suffix in found:
            warnings.warn(f"{files[suffix]} is no part of this export", stacklevel=3)
    write_text(record, json.dumps({"version": VERSION, "sha256": new}))
    return sorted(files[suffix] for suffix in new)


def _hash(text: str) -> str:
    return hashlib.sha256(text.encode()).hexdigest()


def _hash_of_file(path: Path) -> str:
    if not path.is_file():
        return "not a plain file"
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()
