"""A tracker without a model. Run as a script, it is `hotc-modal` with that tracker in place of the real ones."""

import os
import signal
import sys
import time
from pathlib import Path

import numpy as np

from hotc_modal import boxes, masks
from hotc_modal.cli import main
from tracker.base import VIDEO_ERRORS, Tracker
from tracker.runs.settings import RunOptions
from tracker.track import Track


class Drifter(Tracker):
    """Moves the initial box by an amount that depends on each frame's pixels, and loses sight of it in frame 2."""

    name = "drifter"

    def __init__(self, options, before=lambda video: None, threshold=0.5):
        self.options, self.before, self.threshold = options, before, threshold

    def settings(self):
        return {"resolution": self.options.resolution or 1024, "gate": {"threshold": self.threshold}}

    @property
    def notes(self):
        return ["no model was used"]

    def _run(self, jobs, advance):
        for job in jobs:
            self.before(job.video)
            try:
                yield job, self._follow(job)
            except VIDEO_ERRORS as error:
                yield job, error
            advance(job.frames)

    def _follow(self, job):
        video = job.video
        steps = [index * (9 + round(video.false_color(index).mean() % 1, 2)) for index in range(job.frames)]
        rows = job.box + np.outer(steps, [1, 0, 0, 0])
        drawn = np.zeros((job.frames, video.height, video.width), bool)
        for index, (x, y, width, height) in enumerate(boxes.snap(rows, video.width, video.height).astype(int)):
            drawn[index, y : y + height, x : x + width] = index != 2
        return Track(
            video.name,
            rows,
            boxes.from_mask(drawn),
            masks.MaskSequence(map(masks.encode, drawn)),
            np.linspace(1, 0.3, job.frames),
            [{"frame": 2, "kind": "lost"}],
            ["the gate was off"] if video.sensor == "nir" else [],
        )

    def _start(self, frame, box, cube):
        raise NotImplementedError

    def _step(self, frame, cube):
        raise NotImplementedError


def _log_and_meet(video):
    """Log who tracks what. `MEET` holds each process until that many have started; `DIE_AT` kills one."""
    log = Path(os.environ["TRACKED_LOG"])
    with log.open("a") as file:
        file.write(f"{os.getpid()} {video.name}\n")
    deadline = time.monotonic() + 60
    while len({line.split()[0] for line in log.read_text().splitlines()}) < int(os.environ.get("MEET", 1)):
        assert time.monotonic() < deadline
        time.sleep(0.02)
    if video.name == os.environ.get("DIE_AT"):
        os.kill(os.getpid(), signal.SIGKILL)


if __name__ == "__main__":
    RunOptions.load = lambda options: Drifter(options, _log_and_meet)
    sys.exit(main())
