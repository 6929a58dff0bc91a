"""The result store: one SQLite file, to which each trial is committed as it ends.

`trials` only grows, apart from retried rows. `plan` and `run` describe the latest study run here.
Since version 2, an outcome keeps its solver's own figures apart from marginlab's columns. Older
outcomes are converted as they are read, and never rewritten.
"""

import contextlib
import json
import sqlite3
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from pathlib import Path, PurePath
from typing import Any

from filelock import FileLock, Timeout

from .columns import EXTRAS, FORMAT_1, Row

FILE, VERSION = "store.sqlite", 2
DERIVED = ("results.csv", "earlier-results.csv", "report.html")
APPLICATION = int.from_bytes(b"mlab")
SCHEMA = f"""
BEGIN;
CREATE TABLE trials (key TEXT PRIMARY KEY, settings TEXT, data TEXT, code TEXT, outcome TEXT);
CREATE TABLE plan (position INTEGER PRIMARY KEY, study_case INTEGER, key TEXT);
CREATE TABLE run (number INTEGER PRIMARY KEY, description TEXT);
PRAGMA application_id = {APPLICATION};
PRAGMA user_version = {VERSION};
COMMIT;
"""


@dataclass(frozen=True)
class Record:
    key: str
    settings: dict[str, Any]
    data: str
    code: str
    outcome: Row


class Store:
    def __init__(self, connection: sqlite3.Connection) -> None:
        self.db = connection

    def begin(self, description: dict[str, Any], cases: Iterable[tuple[int, str]]) -> None:
        with self.db:
            self.db.execute("DELETE FROM plan")
            self.db.execute(f"PRAGMA user_version = {VERSION}")
            self.db.executemany("INSERT INTO plan (study_case, key) VALUES (?, ?)", cases)
            self.db.execute("INSERT INTO run (description) VALUES (?)", [json.dumps(description)])

    def commit(self, record: Record) -> None:
        settings, outcome = json.dumps(record.settings), json.dumps({EXTRAS: {}} | record.outcome)
        with self.db:
            values = (record.key, settings, record.data, record.code, outcome)
            self.db.execute("INSERT OR REPLACE INTO trials VALUES (?, ?, ?, ?, ?)", values)

    def set_aside(self, keys: Iterable[str]) -> None:
        """Give these trials keys that no study asks for, so that they are kept as earlier rows."""
        with self.db:
            rename = "UPDATE trials SET key = key || ' before run ' || ? WHERE key = ?"
            runs = self.db.execute("SELECT count(*) FROM run").fetchone()[0]
            self.db.executemany(rename, ((runs + 1, key) for key in keys))

    def description(self) -> dict[str, Any] | None:
        row = self.db.execute("SELECT description FROM run ORDER BY number DESC").fetchone()
        return json.loads(row[0]) if row else None

    def cases(self) -> list[tuple[int, str]]:
        return self.db.execute("SELECT study_case, key FROM plan ORDER BY position").fetchall()

    def records(self) -> Iterator[Record]:
        for key, settings, data, code, outcome in self.db.execute("SELECT * FROM trials"):
            asked, found = json.loads(settings), json.loads(outcome)
            if not isinstance(found.get(EXTRAS), dict):
                found = _from_version_1(found, asked["solver"])
            yield Record(key, asked, data, code, found)


def _from_version_1(outcome: Row, solver: str) -> Row:
    """Convert an outcome. What was no column then is an extra, even if it is a column now."""
    own = {key: value for key, value in outcome.items() if key in FORMAT_1}
    if "kkt" in own:
        own["loss"] = "squared" if solver in ("ridge", "ridge-cg") else "svm"
    return own | {EXTRAS: {key: value for key, value in outcome.items() if key not in FORMAT_1}}


@contextlib.contextmanager
def reading(folder: Path) -> Iterator[Store]:
    if not (folder / FILE).is_file():
        raise ValueError(f"{folder} is not a run: it has no {FILE}. Make one with `marginlab run`")
    with _connection(folder / FILE, "ro") as db:
        db.execute("BEGIN")  # one snapshot, even while a run is writing
        yield Store(db)


@contextlib.contextmanager
def writing(folder: Path) -> Iterator[Store]:
    """Open the folder's store, making it if need be, and hold it against any other run."""
    if any((folder / name).exists() for name in DERIVED) and not _has_a_run(folder / FILE):
        state = "an empty" if (folder / FILE).exists() else "no"
        raise ValueError(
            f"{folder} holds results but {state} {FILE}, and they would be lost; use another --out"
        )
    folder.mkdir(parents=True, exist_ok=True)
    try:
        lock = FileLock(folder / ".lock").acquire(timeout=0)
    except Timeout:
        raise ValueError(
            f"{folder} is in use by another run; wait for it, or use another --out"
        ) from None
    with lock, _connection(folder / FILE, "rwc") as db:
        db.execute("PRAGMA journal_mode = WAL")  # one sync a commit, and readers do not block it
        if not db.execute("PRAGMA user_version").fetchone()[0]:
            db.executescript(SCHEMA)
        try:
            yield Store(db)
        finally:
            with contextlib.suppress(sqlite3.Error):  # leave one file, which opens read-only
                db.execute("PRAGMA busy_timeout = 0")
                db.execute("PRAGMA journal_mode = DELETE")


def _has_a_run(path: Path) -> bool:
    if not path.exists():
        return False
    with _connection(path, "rw") as db:
        made = db.execute("PRAGMA user_version").fetchone()[0]
        return bool(made and Store(db).description())


def _uri(path: PurePath, mode: str) -> str:
    """Return SQLite's URI. It takes no host, so a UNC path becomes file:////server/share."""
    name = path.as_uri().removeprefix("file:")
    return f"file:{name if name.startswith('///') else '//' + name}?mode={mode}"


@contextlib.contextmanager
def _connection(path: Path, mode: str) -> Iterator[sqlite3.Connection]:
    try:
        with contextlib.closing(sqlite3.connect(_uri(path.resolve(), mode), uri=True)) as db:
            _check(db, path)
            yield db
    except (sqlite3.Error, json.JSONDecodeError) as error:
        cause = getattr(error, "sqlite_errorname", "")
        if cause.startswith(("SQLITE_FULL", "SQLITE_IOERR", "SQLITE_CANTOPEN", "SQLITE_READONLY")):
            advice = "is the disk full, or the folder read-only? Committed trials are kept"
            raise ValueError(f"cannot write {path} ({error}): {advice}") from None
        raise ValueError(
            f"{path} is damaged ({error}); restore a copy, or use another --out"
        ) from None


def _check(db: sqlite3.Connection, path: Path) -> None:
    application, version, health = (
        db.execute(f"PRAGMA {name}").fetchone()[0]
        for name in ("application_id", "user_version", "quick_check")
    )
    if version > VERSION:
        raise ValueError(
            f"{path} has format version {version}, from a later marginlab; "
            f"this one reads up to version {VERSION}, so upgrade it"
        )
    if health != "ok":
        raise sqlite3.DatabaseError(health.splitlines()[-1])
    if application != APPLICATION and db.execute("SELECT 1 FROM sqlite_master").fetchone():
        raise sqlite3.DatabaseError("it is not a marginlab store")
