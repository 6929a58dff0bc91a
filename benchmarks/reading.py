"""What comes before a study's first trial: reading its files."""

import tempfile
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any

from .common import Timed, blobs, public


class Read(Timed):
    params, param_names = ["libsvm", "csv"], ["format"]

    def prepare(self, kind: str) -> Callable[[], Any]:
        load, self.folder = public("experiments.load_dataset"), tempfile.TemporaryDirectory()
        X, y = blobs(2000, 10)
        if kind == "csv":
            lines = [
                ",".join("yabcdefghij"),
                *(",".join(map(str, [c, *row])) for row, c in zip(X, y)),
            ]
        else:
            lines = [
                " ".join([str(c), *(f"{k}:{x}" for k, x in enumerate(row, 1))])
                for row, c in zip(X, y)
            ]
        (path := Path(self.folder.name, f"data.{kind}")).write_text("\n".join(lines))
        return partial(load, path)

    def time_read(self, kind: str) -> None:
        self.call()
