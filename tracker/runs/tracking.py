"""Tracking videos into a run folder: what is left to do, doing it, and closing the run."""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import asdict, replace
from pathlib import Path
from typing import Any

import numpy as np

from hotc_modal.errors import DataError, HotcError, describe
from hotc_modal.files import sweep
from hotc_modal.terminal import console
from loaders.dataset import Dataset
from loaders.video import Video
from tracker.base import VIDEO_ERRORS, Advance, Job, Tracker
from tracker.launch import is_leader
from tracker.runs.folder import CLAIMS_FOLDER, SETTINGS_FILE, SUBMISSION_FILE, SUMMARY_FILE, RunWriter, write_document
from tracker.runs.settings import RunOptions, SettingsGuard
from tracker.runs.sharing import share_videos
from tracker.runs.submission import whole_split, write_submission
from tracker.runs.summary import Summary

_CHANGES = {
    "frames": "its frames have changed",
    "length": "its frames have changed",
    "box": "its initial box has changed",
}


def track_into(folder: Path, data: Dataset, options: RunOptions, box: np.ndarray | None = None) -> Summary | None:
    """Track whatever `folder` lacks of `data`, reporting each failed video on standard error.

    The model loads only after every cheap check, and only if it is needed. Under torchrun, the first process alone
    gives the summary.
    """
    if not len(data):
        raise DataError(f"{data.root}: no video was chosen; check --videos and --sensor")
    if box is not None and len(data) > 1:
        raise HotcError(f"--box is for one video, but {data.root} holds {len(data)}; choose one with --videos")
    for name in data.names:
        data[name]  # Refuses a name that two splits share, whose files would collide.
    return _Tracking(RunWriter(folder), data, options, box).run()


class _Tracking:
    def __init__(self, folder: RunWriter, data: Dataset, options: RunOptions, box: np.ndarray | None) -> None:
        self._folder, self._data, self._options, self._box = folder, data, options, box
        self._guard = SettingsGuard(folder, options)
        self._inputs: dict[str, dict[str, Any]] = {}
        self._summary = Summary()

    def run(self) -> Summary | None:
        is_same = self._guard.check_options()
        usable = self._passing(self._data, self._input)
        if not usable and not self._folder.folder.exists():
            return self._summary if is_leader() else None
        with self._folder.locked():  # This also finds a folder that cannot be written.
            sweep(self._folder.folder, deep=True)
            usable = self._passing(usable, lambda video: self._folder.check_room(video.name))
            self._summary.already_finished = sum(map(self._is_done, usable))
        if self._summary.already_finished < len(usable) or (usable and not is_same):
            self._track(usable)
        return self._close(usable) if is_leader() else None

    def _passing(self, videos: Iterable[Video], check: Callable[[Video], object]) -> list[Video]:
        passed = []
        for video in videos:
            try:
                check(video)
                passed.append(video)
            except VIDEO_ERRORS as error:
                self._fail(video, describe(error))
        return passed

    def _input(self, video: Video) -> dict[str, Any]:
        """Identify what the tracker is given. It is taken before tracking, so a change meanwhile shows next time."""
        if video.name not in self._inputs:
            job = Job.of(video, self._box if video.name in self._data else None, self._options.max_frames)
            given = {"frames": video.imagery.fingerprint(), "length": job.frames, "box": job.box.tolist()}
            self._inputs[video.name] = given
        return self._inputs[video.name]

    def _change(self, video: Video) -> str | None:
        """Say why a stored track is out of date."""
        stored, given = self._folder.record(video.name)["input"], self._input(video)
        changes = (change for key, change in _CHANGES.items() if stored.get(key) != given[key])
        return next(changes, None) or (None if self._folder.is_whole(video.name) else "its files are incomplete")

    def _is_done(self, video: Video) -> bool:
        return video.name in self._folder and self._change(video) is None

    def _fail(self, video: Video, message: str) -> None:
        self._summary.failed[video.name] = message
        if is_leader():
            subject = "" if message.startswith(f"{video.name}:") else f"{video.name}: "
            console(stderr=True).print(f"error: {subject}{message}")

    def _track(self, videos: list[Video]) -> None:
        tracker = self._options.load()
        with self._folder.locked():
            self._guard.adopt(tracker)
        for video, message in share_videos(
            videos,
            self._folder.folder / CLAIMS_FOLDER,
            lambda claimed, advance: self._work(tracker, claimed, advance),
            self._is_done,
            "Tracking",
            lambda video: self._input(video)["length"],
        ):
            self._fail(video, message)

    def _work(
        self, tracker: Tracker, videos: Iterator[Video], advance: Advance
    ) -> Iterator[tuple[Video, Exception | None]]:
        for video, result in tracker.track_many(
            map(self._cleared, videos), self._box, self._options.max_frames, advance
        ):
            if isinstance(result, Exception):
                yield video, result
                continue
            track = replace(result, notes=list(dict.fromkeys([*result.notes, *_source_notes(video)])))
            with self._folder.locked():
                self._guard.check_settings()
                self._folder.add(video.name, track, str(self._data.root), self._input(video))
            yield video, None

    def _cleared(self, video: Video) -> Video:
        """Move an outdated track away first, so that it cannot pass for the new one if that fails."""
        if video.name in self._folder:
            change = self._change(video)
            with self._folder.locked():
                shelf = self._folder.set_aside(video.name)
            console(stderr=True).print(f"{video.name}: {change}, so it is tracked again; the old result is in {shelf}")
        return video

    def _close(self, usable: list[Video]) -> Summary:
        summary, folder = self._summary, self._folder.folder
        if not (folder / SETTINGS_FILE).exists():  # No video could start.
            return summary
        with self._folder.locked():
            summary.gather(self._folder, [video.name for video in usable if video.name not in summary.failed])
            try:
                videos = whole_split(self._data)
                summary.submission = write_submission(folder / SUBMISSION_FILE, videos, self._whole_results(videos))
                summary.has_submission = True
            except DataError as reason:
                summary.submission = describe(reason)
                self._folder.withdraw(SUBMISSION_FILE)
            write_document(folder / SUMMARY_FILE, "summary", asdict(summary))
        return summary

    def _whole_results(self, videos: Dataset) -> dict[str, np.ndarray]:
        """Give the boxes that are up to date and cover their video, whichever run made them."""
        results = {}
        for video in videos:
            try:
                if self._is_done(video) and self._input(video)["length"] == len(video):
                    results[video.name] = self._folder.boxes(video.name)
            except VIDEO_ERRORS:
                continue  # The submission's refusal names this video.
        return results


def _source_notes(video: Video) -> Iterator[str]:
    if video.simulated:
        yield "the video is simulated"
    if video.derived_false_color:
        yield "the false colour was derived from the mosaics, for want of the organisers' own"
