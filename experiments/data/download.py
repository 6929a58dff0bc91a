"""Finding a named data set's file: in MARGINLAB_DATA, then in the user's cache, then online."""

import bz2
import os
import sys
import tempfile
import zipfile
from pathlib import Path

import platformdirs


class DataUnavailable(ValueError):
    """A named data set is not on this machine and could not be downloaded."""


def cache_folder() -> Path:
    return platformdirs.user_cache_path("marginlab") / "data"


def locate(name: str, url: str, system_folder: str | None = None) -> Path:
    for folder in (os.environ.get("MARGINLAB_DATA"), cache_folder(), system_folder):
        if folder and (path := Path(folder).expanduser() / name).exists():
            return path
    try:
        return _download(name, url)
    except (OSError, EOFError, ValueError, zipfile.BadZipFile) as error:
        raise DataUnavailable(
            f"{name} is not on this machine, and its download failed or was incomplete "
            f"({type(error).__name__}). Get it from {url} and put it in {cache_folder()}, "
            "or in a folder that MARGINLAB_DATA names"
        ) from None


def _download(name: str, url: str) -> Path:
    """Nothing appears under its final name until it is whole."""
    import pooch

    pooch.get_logger().setLevel("WARNING")
    cache_folder().mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(dir=cache_folder()) as scratch:
        downloader = pooch.HTTPDownloader(progressbar=sys.stderr.isatty(), timeout=15)
        print(f"downloading {name} from {url}", file=sys.stderr)
        got = Path(pooch.retrieve(url, None, "download", scratch, downloader=downloader))
        if url.endswith(".zip"):
            with zipfile.ZipFile(got) as archive:
                archive.extractall(scratch)
            got = Path(scratch, name)
        elif url.endswith(".bz2"):
            got.write_bytes(bz2.decompress(got.read_bytes()))
        elif name.endswith(".tsv"):  # UCI writes "class, donor, sequence"
            rows = (line.split(",") for line in got.read_text().splitlines() if line.strip())
            got.write_text("".join(f"{row[0]}\t{row[-1].strip()}\n" for row in rows))
        return got.replace(cache_folder() / name)
