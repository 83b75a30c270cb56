"""Proposing a mask for every frame of a dataset, from the initial boxes."""

import json
from collections.abc import Callable, Iterator
from functools import cache, partial
from pathlib import Path
from typing import Any

import numpy as np

from annotator.drawing import draw, map_frames, model_label
from annotator.project import Project, video_key
from annotator.records import Entry, now
from hotc_modal.errors import describe
from loaders.dataset import Dataset
from loaders.video import Video
from tracker.base import VIDEO_ERRORS, Advance, Job, Tracker
from tracker.registry import load_tracker
from tracker.runs.sharing import clear_claims, share_videos
from tracker.track import Track


class Proposer:
    """Fills a project with DAM4SAM's masks, a whole video at a time, so that running again resumes.

    Frames that have a mask keep it. With `replace`, unreviewed ones that other settings made are proposed anew.
    """

    def __init__(self, project: Project, options: dict[str, Any], box: np.ndarray | None, replace: bool) -> None:
        self._project, self._options, self._box, self._replace = project, options, box, replace
        settings = [options["model"], options["resolution"], options["fast"], None if box is None else box.tolist()]
        self._source = json.dumps(settings)
        self._tracker: Callable[[], Tracker] = cache(self._load)
        self.earlier = 0  # videos that were done before `run`

    def run(self, data: Dataset) -> Iterator[str]:
        """Do the work, shared among torchrun's processes, and yield one line for each video that failed."""
        ready, rows = [], self._project.videos()
        for video in data:
            try:
                if row := rows.get(video_key(video)):
                    self._project.enrol(video, data.root)
                if self._is_complete(row):
                    self.earlier += 1
                else:
                    ready.append(Job.of(video, self._box).video)
            except VIDEO_ERRORS as error:
                yield describe(error)
        claims = self._project.path.with_name(f".{self._project.path.name}.claims")
        if ready:
            for _, message in share_videos(ready, claims, partial(self._work, data.root), self._is_done, "Proposing"):
                yield message
        rows = self._project.videos()
        clear_claims(claims, (video for video in data if self._is_complete(rows.get(video_key(video)))))

    def _is_done(self, video: Video) -> bool:
        return self._is_complete(self._project.video(video_key(video)))

    def _is_complete(self, row: dict[str, Any] | None) -> bool:
        source = row and row["source"]
        return source == self._source if self._replace else source is not None

    def _load(self) -> Tracker:
        return load_tracker("dam4sam", **self._options)

    def _work(
        self, root: Path | None, videos: Iterator[Video], advance: Advance
    ) -> Iterator[tuple[Video, Exception | None]]:
        for video, result in self._tracker().track_many(videos, self._box, advance=advance):
            try:
                if isinstance(result, Exception):
                    raise result
                self._store(video, result, root)
            except VIDEO_ERRORS as error:
                yield video, error
            else:
                yield video, None

    def _store(self, video: Video, track: Track, root: Path | None) -> None:
        entries = _proposals(video, track, model_label(self._tracker().settings()["model"]))
        with self._project.write(self._project.enrol(video, root)) as ledger:
            taken = set() if self._replace else {row["frame"] for row in ledger.outline()}
            ledger.offer(ledger.begin("propose"), (e for e in entries if e.frame not in taken))
            ledger.set_source(self._source)


def _proposals(video: Video, track: Track, model: str | None) -> list[Entry]:
    """Measure each mask of a track."""

    def entry(frame: int) -> Entry:
        assert track.masks is not None
        return Entry(
            frame, draw(video, frame, track.masks[frame], model=model, score=float(track.scores[frame])), time=now()
        )

    return list(map_frames(video, entry))
