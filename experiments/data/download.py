"""Finding a named data set's file: in MARGINLAB_DATA, then in the user's cache, then online."""

import bz2
import os
import shutil
import sys
import tempfile
import zipfile
import zlib
from pathlib import Path

import platformdirs

FAULTS = (OSError, EOFError, ValueError, zipfile.BadZipFile, zlib.error)


class DataUnavailable(ValueError):
    """A named data set is not on this machine and could not be downloaded."""


def cache_folder() -> Path:
    return platformdirs.user_cache_path("marginlab") / "data"


def locate(name: str, url: str, system_folder: str | None = None) -> Path:
    """The file may also be there as its publisher gives it, and is then unpacked into the cache."""
    given = (os.environ.get("MARGINLAB_DATA"), cache_folder(), system_folder)
    folders = [Path(folder).expanduser() for folder in given if folder]
    published = url.rpartition("/")[2]
    for path in (folder / file for file in (name, published) for folder in folders):
        if path.exists():
            return path if path.name == name else _accept(path, name)
    try:
        return _download(name, url)
    except FAULTS as error:
        raise DataUnavailable(
            f"{name} is not on this machine, and its download failed or was incomplete "
            f"({type(error).__name__}). Get it from {url} and put it in {cache_folder()}, "
            "or in a folder that MARGINLAB_DATA names"
        ) from None


def _scratch() -> tempfile.TemporaryDirectory[str]:
    cache_folder().mkdir(parents=True, exist_ok=True)
    return tempfile.TemporaryDirectory(dir=cache_folder())


def _download(name: str, url: str) -> Path:
    import pooch

    pooch.get_logger().setLevel("WARNING")
    with _scratch() as scratch:
        downloader = pooch.HTTPDownloader(progressbar=sys.stderr.isatty(), timeout=15)
        print(f"downloading {name} from {url}", file=sys.stderr)
        got = pooch.retrieve(url, None, url.rpartition("/")[2], scratch, downloader=downloader)
        return _unpack(Path(got), name)


def _accept(published: Path, name: str) -> Path:
    if published.suffix == Path(name).suffix:  # only the name differs
        return published
    try:
        return _unpack(published, name)
    except FAULTS as error:
        raise DataUnavailable(
            f"{published} could not be unpacked into {cache_folder()} ({error}); if it is "
            "damaged or incomplete, fetch it again"
        ) from None


def _unpack(published: Path, name: str) -> Path:
    """Nothing appears under its final name until it is whole."""
    with _scratch() as scratch:
        made = Path(scratch, name)
        if published.suffix == ".zip":
            with zipfile.ZipFile(published) as archive:
                archive.extractall(scratch)
        elif published.suffix == ".bz2":
            made.write_bytes(bz2.decompress(published.read_bytes()))
        elif made.suffix == ".tsv":  # UCI writes "class, donor, sequence"
            rows = (line.split(",") for line in published.read_text().splitlines() if line.strip())
            made.write_text("".join(f"{row[0]}\t{row[-1].strip()}\n" for row in rows))
        else:
            shutil.copyfile(published, made)
        return made.replace(cache_folder() / name)
