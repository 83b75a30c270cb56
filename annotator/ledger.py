"""One video's records inside one transaction, and the rules for changing them."""

import json
import sqlite3
from collections.abc import Iterable
from typing import Any

import numpy as np

from annotator.measures import MEASURES
from annotator.records import Drawing, Entry, Status, joined, now
from hotc_modal.errors import HotcError
from loaders.release.annotations import IMPORTED

_PRESENT = "FROM frames f JOIN entries e ON e.id = f.entry JOIN masks m ON m.id = e.mask WHERE f.video = ?"
# Reopening a frame keeps its mask, so only the frame's history tells that a person drew it.
_DRAWN = "SELECT 1 FROM entries d WHERE d.video = e.video AND d.frame = e.frame AND d.mask = m.id AND status = 'edited'"


class StaleError(HotcError):
    """An edit was made on a page that had not yet seen someone else's change."""


class Ledger:
    """Get one from `Project.read` or `Project.write`."""

    def __init__(self, database: sqlite3.Connection, key: str, writer: str | None = None) -> None:
        self._run, self._key, self._writer = database.execute, key, writer
        self._time = now()
        self.video = self._run("SELECT * FROM videos WHERE key = ?", [key]).fetchone()
        self.revision: int = self.video["revision"]

    def entries(self, first: int = 0, last: int | None = None, since: int = -1) -> dict[int, Entry]:
        """Give the present entry of each frame from `first` to `last` that changed after revision `since`."""
        rows = self._run(
            f"SELECT e.*, m.*, e.replaces IS NOT NULL AND EXISTS ({_DRAWN}) AS drawn "
            f"{_PRESENT} AND f.frame BETWEEN ? AND ? AND f.revision > ? ORDER BY f.frame",
            (self._key, first, self.video["frames"] if last is None else last, since),
        )
        return {row["frame"]: self._entry(row) for row in rows}

    def outline(self) -> list[sqlite3.Row]:
        """Give `frame`, `status`, `score` and `measures` of every frame that has a mask, without reading any mask."""
        query = f"SELECT f.frame, e.status, m.score, m.measures {_PRESENT} ORDER BY f.frame"
        return self._run(query, [self._key]).fetchall()

    def history(self, frame: int) -> list[dict[str, Any]]:
        """Give what was done to a frame and noted about it, newest first."""
        rows = self._run(
            "SELECT action, s.reviewer, s.time, state != 'done' AS undone, NULL AS text, s.id AS position "
            "FROM entries e JOIN steps s ON s.id = e.step WHERE e.video = ?1 AND frame = ?2 UNION ALL "
            "SELECT 'note', reviewer, time, 0, text, rowid FROM notes WHERE video = ?1 AND frame = ?2 "
            "ORDER BY 3 DESC, 6 DESC",
            (self._key, frame),
        )
        return [dict(row) for row in rows]

    def noted(self) -> list[int]:
        """Give the frames that have a note."""
        return [row[0] for row in self._run("SELECT DISTINCT frame FROM notes WHERE video = ?", [self._key])]

    def check_fresh(self, first: int, last: int, seen: int) -> None:
        """Refuse to go on if anyone but this writer changed these frames after revision `seen`."""
        changed = self._run(
            "SELECT frame, reviewer FROM frames f LEFT JOIN (SELECT id, reviewer FROM entries) e ON e.id = f.entry "
            "WHERE video = ? AND frame BETWEEN ? AND ? AND revision > ? AND (writer IS NULL OR writer IS NOT ?)",
            (self._key, first, last, seen, self._writer),
        ).fetchone()
        if changed:
            author = changed["reviewer"] or "another tab or a propagation"
            raise StaleError(f"frame {changed['frame']} was changed by {author} meanwhile; look at it and try again")

    def begin(self, action: str, reviewer: str | None = None) -> int:
        """Start an undoable step, after which this reviewer's undone ones can no longer be redone."""
        self._run(
            "UPDATE steps SET state = 'dropped' WHERE video = ? AND reviewer = ? AND state = 'undone'",
            (self._key, reviewer),
        )
        return self._insert("steps", video=self._key, action=action, reviewer=reviewer, time=self._time)

    def edit(self, action: str, reviewer: str, frame: int, drawing: Drawing) -> None:
        """Store a mask that a person made."""
        self._add(self.begin(action, reviewer), frame, self._store(drawing), Status.EDITED, reviewer, self._time)

    def offer(self, step: int, entries: Iterable[Entry]) -> int:
        """Store masks from a model or a file on the frames that nobody has reviewed, and count those."""
        stored = 0
        for entry in entries:
            if all(row["status"] == Status.PROPOSED for row in self._statuses(entry.frame, entry.frame)):
                mask = self._store(entry.drawing)
                self._add(step, entry.frame, mask, entry.status, entry.reviewer, entry.time)
                stored += 1
        return stored

    def mark(self, reviewer: str, first: int, last: int, accepted: bool) -> int:
        """Accept a range's proposals, or turn its reviewed frames back into proposals. Count the frames changed."""
        rows = [row for row in self._statuses(first, last) if (row["status"] == Status.PROPOSED) == accepted]
        if rows:
            step = self.begin("accept" if accepted else "reopen", reviewer)
            status, author = (Status.ACCEPTED, reviewer) if accepted else (Status.PROPOSED, None)
            for row in rows:
                self._add(step, row["frame"], row["mask"], status, author, self._time)
        return len(rows)

    def note(self, reviewer: str, frame: int, text: str) -> None:
        """Add a note to a frame."""
        self._insert("notes", video=self._key, frame=frame, text=text, reviewer=reviewer, time=self._time)
        self._advance()

    def set_source(self, source: str) -> None:
        """Record that the video's proposals are complete, and where they came from."""
        self._run("UPDATE videos SET source = ? WHERE key = ?", (source, self._key))

    def flag(
        self, annotation_only: bool, simulated: bool, license: str | None = None, credit: str | None = None
    ) -> None:
        """Record what a release must say about the video. Nothing that was recorded is taken off."""
        terms = joined(self.video["license"], license), joined(self.video["credit"], credit)
        self._run(
            "UPDATE videos SET annotation_only = annotation_only OR ?, simulated = simulated OR ?, "
            "license = ?, credit = ? WHERE key = ?",
            (annotation_only, simulated, *terms, self._key),
        )

    def next_step(self, reviewer: str, redo: bool) -> dict[str, Any] | None:
        """Give the `id` and `action` of the step that this reviewer would undo, or redo."""
        state, order = ("undone", "ASC") if redo else ("done", "DESC")
        row = self._run(
            f"SELECT id, action FROM steps WHERE video = ? AND reviewer = ? AND state = ? ORDER BY id {order} LIMIT 1",
            (self._key, reviewer, state),
        ).fetchone()
        return dict(row) if row else None

    def rewind(self, reviewer: str, step: int, redo: bool) -> tuple[list[int], list[int]]:
        """Undo or redo a step. Give the frames changed, and those left alone because they have changed since."""
        if (self.next_step(reviewer, redo) or {}).get("id") != step:
            raise StaleError("your history was changed in another tab meanwhile; look at it and try again")
        rows = self._run(
            "SELECT id, replaces, frame, entry FROM entries JOIN frames USING (video, frame) WHERE step = ?", [step]
        )
        expected, wanted = ("replaces", "id") if redo else ("id", "replaces")
        changed, kept = [], []
        for row in rows.fetchall():
            if row["entry"] == row[expected]:
                self._point(row["frame"], row[wanted])
                changed.append(row["frame"])
            else:
                kept.append(row["frame"])
        self._run("UPDATE steps SET state = ? WHERE id = ?", ("done" if redo else "undone", step))
        self._advance()
        return changed, kept

    def _statuses(self, first: int, last: int) -> list[sqlite3.Row]:
        query = f"SELECT f.frame, e.status, e.mask {_PRESENT} AND f.frame BETWEEN ? AND ?"
        return self._run(query, (self._key, first, last)).fetchall()

    def _entry(self, row: sqlite3.Row) -> Entry:
        drawing = Drawing(
            {"size": [self.video["height"], self.video["width"]], "counts": row["counts"]},
            np.frombuffer(row["measures"], MEASURES),
            row["model"],
            row["score"],
            row["checksum"],
            IMPORTED if row["drawn"] else row["origin"],
            json.loads(row["extras"]),
        )
        return Entry(row["frame"], drawing, Status(row["status"]), row["reviewer"], row["time"])

    def _store(self, drawing: Drawing) -> int:
        return self._insert(
            "masks",
            counts=drawing.rle["counts"],
            measures=drawing.measures.tobytes(),
            model=drawing.model,
            score=drawing.score,
            checksum=drawing.checksum,
            origin=drawing.origin,
            extras=json.dumps(drawing.extras),
        )

    def _add(self, step: int, frame: int, mask: int, status: Status, reviewer: str | None, time: str | None) -> None:
        present = self._run("SELECT entry FROM frames WHERE video = ? AND frame = ?", (self._key, frame)).fetchone()
        values = {"mask": mask, "status": status.value, "reviewer": reviewer, "time": time}
        entry = self._insert(
            "entries", step=step, video=self._key, frame=frame, replaces=present and present[0], **values
        )
        self._point(frame, entry)

    def _point(self, frame: int, entry: int | None) -> None:
        self._advance()
        self._run("REPLACE INTO frames VALUES (?,?,?,?,?)", (self._key, frame, entry, self.revision, self._writer))

    def _advance(self) -> None:
        if self.revision == self.video["revision"]:
            self.revision += 1
            self._run("UPDATE videos SET revision = ? WHERE key = ?", (self.revision, self._key))

    def _insert(self, table: str, **values: object) -> int:
        names = ", ".join(values)
        cursor = self._run(f"INSERT INTO {table} ({names}) VALUES ({', '.join(f':{name}' for name in values)})", values)
        assert cursor.lastrowid is not None
        return cursor.lastrowid
