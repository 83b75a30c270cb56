"""TensorBoard curves, written by the caller: `SummaryWriter`'s own thread dies with a traceback on a full disk."""

import time
from pathlib import Path
from typing import Any

from tensorboard.compat.proto.event_pb2 import Event, SessionLog
from tensorboard.compat.proto.summary_pb2 import Summary
from tensorboard.summary.writer.record_writer import RecordWriter

from hotc_modal.files import blamed_on


class Curves:
    """A new event file in `folder`. It hides what an earlier run wrote from `first_step` on."""

    def __init__(self, folder: Path, first_step: int) -> None:
        folder.mkdir(exist_ok=True)
        self._path = folder / f"events.out.tfevents.{time.time_ns()}"
        self._append(file_version="brain.Event:2")
        self._append(step=first_step, session_log=SessionLog(status=SessionLog.START))

    def add_scalar(self, tag: str, value: float, step: int) -> None:
        """Add one point to a curve."""
        self._append(step=step, summary=Summary(value=[Summary.Value(tag=tag, simple_value=value)]))

    def _append(self, **fields: Any) -> None:
        with blamed_on(self._path), self._path.open("ab") as file:
            RecordWriter(file).write(Event(wall_time=time.time(), **fields).SerializeToString())
