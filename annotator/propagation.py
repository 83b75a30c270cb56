"""Carrying a corrected mask through the frames before or after it."""

import threading
from collections.abc import Iterator, Mapping
from itertools import groupby
from typing import Any

from annotator.drawing import draw
from annotator.records import Entry, now
from annotator.seat import Seat
from hotc_modal import masks
from hotc_modal.errors import HotcError, describe


def legs(entries: Mapping[int, Entry], start: int, end: int) -> Iterator[tuple[list[int], list[int]]]:
    """Yield each run of unreviewed frames after `start` up to `end`, with the frames whose masks it starts from.

    Those are the video's first visible trusted mask, the nearest beyond the run and, last and so most recent in memory,
    the nearest behind it. No other proposal enters the memory, so whatever misled the model is forgotten.
    """
    direction = 1 if end >= start else -1
    trusted = {frame for frame, entry in entries.items() if entry.reviewed or frame == start}
    visible = sorted(frame for frame in trusted if entries[frame].drawing.measures["area"][0])
    if not visible:
        raise HotcError("there is no mask to start from; click on the target, or go to a frame that shows it")
    for fixed, group in groupby(range(start + direction, end + direction, direction), trusted.__contains__):
        if not fixed:
            run = list(group)
            earlier = [frame for frame in visible if frame < run[0]]
            later = [frame for frame in visible if frame > run[0]]
            behind, ahead = (earlier[-1:], later[:1])[::direction]
            yield run, list(dict.fromkeys([*behind, *ahead, visible[0]]))[::-1]


class Propagation:
    """One propagation, running in the background. Each frame is stored as it is made, all under one undo step."""

    def __init__(self, seat: Seat, start: int, end: int) -> None:
        seat.assistant.require()
        self._seat = seat
        with seat.project.read(seat.key) as ledger:
            self._entries = ledger.entries()
        self._legs = list(legs(self._entries, start, end))
        if not self._legs:
            raise HotcError("every frame that way is reviewed, and stays as it is; reopen some to propagate over them")
        self.reviewer, self.running = seat.reviewer, True
        self._step: int | None = None
        self._writing = threading.Lock()
        total = sum(len(run) for run, _ in self._legs)
        self._progress: dict[str, Any] = {"start": start, "end": end, "frame": start, "done": 0, "total": total}
        threading.Thread(target=self._run, daemon=True).start()

    def state(self) -> dict[str, Any]:
        """Say how far it has come, and give the `error` that ended it, if one did."""
        return {"running": self.running, "reviewer": self.reviewer, **self._progress}

    def cancel(self) -> None:
        """Stop. The frames already made are kept, and none is written after this returns."""
        with self._writing:
            self.running = False

    def _run(self) -> None:
        try:
            for run, sources in self._legs:
                known = {frame: masks.decode(self._entries[frame].drawing.rle) for frame in sources}
                for frame, prediction in self._seat.assistant.follow(self._seat.video, run, known):
                    if not self._store(frame, prediction):
                        return
        except Exception as error:  # noqa: BLE001 - Running out of GPU memory, say, must reach the page.
            self._progress["error"] = describe(error)
        finally:
            self.running = False

    def _store(self, frame: int, prediction: Any) -> bool:
        extras = self._entries[frame].drawing.extras if frame in self._entries else None
        model, score = self._seat.assistant.name, float(prediction.score)
        drawing = draw(self._seat.video, frame, prediction.mask, extras, model=model, score=score)
        with self._writing:
            if self.running:
                with self._seat.project.write(self._seat.key) as ledger:
                    self._step = self._step or ledger.begin("propagate", self.reviewer)
                    ledger.offer(self._step, [Entry(frame, drawing, time=now())])
                self._progress.update(frame=frame, done=self._progress["done"] + 1)
            return self.running
