"""The project file: one SQLite database with every frame's mask, status and history."""

import json
import sqlite3
from collections.abc import Iterator
from contextlib import closing, contextmanager, suppress
from pathlib import Path
from typing import TYPE_CHECKING, Any, Literal

from filelock import FileLock

from annotator.ledger import Ledger
from annotator.reading import Reading
from hotc_modal.errors import DataError, HotcError
from hotc_modal.files import StrPath, atomic_path, check_version
from loaders.video import Video

if TYPE_CHECKING:
    from loaders.formats.sources import Listed

KIND = "hotc-modal project"
VERSION = 1
APPLICATION_ID = b"HOTC"
BUSY_SECONDS = 20

_REMEDIES = {
    sqlite3.SQLITE_BUSY: "another program is holding it; close that program and try again",
    sqlite3.SQLITE_CORRUPT: "restore it from a backup",
    sqlite3.SQLITE_NOTADB: "restore it from a backup",
    sqlite3.SQLITE_FULL: "free some space and try again",
}
_ENROLLED = ("frames", "width", "height", "annotation_only", "simulated", "root")
_WHICH = {
    "all": "1",
    "masked": "EXISTS (SELECT 1 FROM frames WHERE video = key AND entry IS NOT NULL)",
    "reviewed": "EXISTS (SELECT 1 FROM frames f JOIN entries e ON e.id = entry "
    "WHERE f.video = key AND status != 'proposed')",
}


class StorageError(HotcError):
    """The project file could not be read or written. Nothing was changed, and trying again may work."""


def is_project(path: Path) -> bool:
    """Tell a project file by SQLite's header.

    Closing the file drops every lock that this process has on it, so never ask while another thread uses the project.
    """
    if not path.is_file():
        return False
    with path.open("rb") as file:
        header = file.read(72)
    return header.startswith(b"SQLite format 3\0") and header[68:] == APPLICATION_ID


def video_key(video: "Video | Listed") -> str:
    """Give what identifies a video in a project: a name can occur in two splits."""
    return f"{video.split}/{video.name}" if video.split else video.name


class Project:
    """A project file. Any number of threads and processes may use one at once, the threads through one object.

    It keeps SQLite's rollback journal, because the write-ahead log needs shared memory, which network disks lack.
    Each transaction opens the file anew, which is when NFS looks for what other machines have written.
    """

    def __init__(self, path: StrPath, create: bool = False) -> None:
        self.path = Path(path).expanduser().absolute()
        if create:
            self._create()
        elif not self.path.exists():
            raise DataError(f"{self.path}: no such project; check the path")
        if not is_project(self.path):
            raise DataError(f"{self.path}: not a {KIND} file; give an existing project or a new file name")
        with self._transaction() as database:
            check_version(database.execute("PRAGMA user_version").fetchone()[0], VERSION, KIND, self.path)

    def videos(self, which: Literal["all", "masked", "reviewed"] = "all") -> dict[str, dict[str, Any]]:
        """Give the rows of the `videos` table by key: all, or those with a frame that is masked or reviewed."""
        with self._transaction() as database:
            rows = database.execute(f"SELECT * FROM videos WHERE {_WHICH[which]} ORDER BY key")
            return {row["key"]: dict(row) for row in rows}

    def revisions(self) -> dict[str, int]:
        """Give the revision of each video that has been changed, by key."""
        with self._transaction() as database:
            return dict(database.execute("SELECT key, revision FROM videos WHERE revision > 0").fetchall())

    def video(self, key: str) -> dict[str, Any] | None:
        """Give one row of the `videos` table, if it is there."""
        with self._transaction() as database:
            row = database.execute("SELECT * FROM videos WHERE key = ?", [key]).fetchone()
        return row and dict(row)

    def enrol(self, video: Video, root: Path | None = None) -> str:
        """Add a video, check that it is the one that any masks were drawn on, and give its key."""
        key, shape, reading = video_key(video), (len(video), video.width, video.height), Reading.of(video)
        flags = video.annotation_only, video.simulated
        # Nearly every call finds nothing to change, and need not wait for the write lock.
        wanted = dict(zip(_ENROLLED, (*shape, *flags, root and str(root)), strict=True))
        if (row := self.video(key)) and row["revision"] and wanted.items() <= row.items():
            return key
        with self._transaction("IMMEDIATE") as database:
            if "reading" not in (column["name"] for column in database.execute("PRAGMA table_info(videos)").fetchall()):
                database.execute("ALTER TABLE videos ADD COLUMN reading TEXT")
            database.execute(
                "INSERT INTO videos (key, name, split, frames, width, height, reading) VALUES (?1,?2,?3,?4,?5,?6,?7) "
                "ON CONFLICT DO UPDATE SET (frames, width, height, reading) = (?4,?5,?6,?7) WHERE revision = 0",
                (key, video.name, video.split, *shape, reading and json.dumps(reading)),
            )
            database.execute("UPDATE videos SET root = coalesce(?, root) WHERE key = ?", (root and str(root), key))
            ledger = Ledger(database, key)
            if (known := tuple(ledger.video[column] for column in ("frames", "width", "height"))) != shape:
                old, new = ("{} frames of {}x{}".format(*values) for values in (known, shape))
                raise DataError(f"{self.path}: {key} had {old} and now has {new}; restore it or start a new project")
            ledger.flag(*flags)
        return key

    @contextmanager
    def read(self, key: str) -> Iterator[Ledger]:
        """Yield a consistent view of one enrolled video."""
        with self._transaction() as database:
            yield Ledger(database, key)

    @contextmanager
    def write(self, key: str, writer: str | None = None) -> Iterator[Ledger]:
        """Yield one enrolled video. Its changes are all on disk when the block ends, or none is."""
        with self._transaction("IMMEDIATE") as database:
            yield Ledger(database, key, writer)

    def _create(self) -> None:
        lock = self.path.with_name(f".{self.path.name}.lock")
        if not self.path.exists():
            with FileLock(lock):
                if not self.path.exists():
                    with atomic_path(self.path) as scratch:
                        scratch.write_bytes(_empty_project())
        # Once the file exists, whoever takes this lock does nothing, so it no longer has to keep anyone out.
        with suppress(OSError):
            if is_project(self.path):
                lock.unlink()

    @contextmanager
    def _transaction(self, mode: str = "DEFERRED") -> Iterator[sqlite3.Connection]:
        address = f"{self.path.as_uri()}?mode=rw"
        try:
            with closing(sqlite3.connect(address, timeout=BUSY_SECONDS, isolation_level=None, uri=True)) as database:
                database.row_factory = sqlite3.Row
                database.execute("PRAGMA synchronous = EXTRA")
                database.execute(f"BEGIN {mode}")
                yield database
                database.execute("COMMIT")
        except sqlite3.DatabaseError as error:
            remedy = _REMEDIES.get(error.sqlite_errorcode & 0xFF, "check that it is there and can be written")
            raise StorageError(f"{self.path}: {error}; {remedy}") from error


def _empty_project() -> bytes:
    with closing(sqlite3.connect(":memory:")) as database:
        database.executescript(Path(__file__).with_name("schema.sql").read_text(encoding="utf-8"))
        database.execute(f"PRAGMA application_id = {int.from_bytes(APPLICATION_ID)}")
        database.execute(f"PRAGMA user_version = {VERSION}")
        return database.serialize()
