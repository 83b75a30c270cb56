"""Frozen SAM runs over each video once. Its outputs are kept in one file a video, named for all that shaped them."""

import hashlib
import json
from collections.abc import Iterable, Sequence
from pathlib import Path

import numpy as np
import torch
from safetensors import SafetensorError, safe_open

from hotc_modal import boxes, terminal
from hotc_modal.errors import DataError
from hotc_modal.files import check_version
from loaders.video import Video
from tracker.base import VIDEO_ERRORS, Advance, Job
from tracker.expander.expansion import observe
from tracker.expander.geometry import Geometry
from tracker.expander.recordings import Recording
from tracker.sam.branch import Branch
from tracker.sam.engine import Engine
from tracker.sam.requests import Program
from tracker.training.weights import write_tensors

KIND = "hotc-modal expander cache"
VERSION = 1


class Cache:
    """A folder that any number of models, datasets and runs can share. Labels are not in it, so they may change."""

    def __init__(self, folder: Path, engine: Engine) -> None:
        self.folder, self._engine = folder.expanduser(), engine
        self._settings = {name: value for name, value in engine.settings().items() if name != "model"}

    def path(self, video: Video) -> Path:
        """Give the file that holds, or will hold, a video's outputs."""
        identity = [self._settings, video.name, video.imagery.fingerprint(), Job.of(video).box.tolist()]
        return self.folder / f"{hashlib.sha256(json.dumps(identity).encode()).hexdigest()[:32]}.safetensors"

    def fill(self, videos: Iterable[Video], progress: bool = True) -> None:
        """Track the videos that have no file yet. A damaged one is reported once the others are safe."""
        missing = {path: video for video in videos if not (path := self.path(video)).exists()}
        self.folder.mkdir(parents=True, exist_ok=True)
        failures = []
        with terminal.progress("Running SAM", sum(map(len, missing.values())), progress) as advance:
            programs = ((path, self._track(Job.of(video), advance)) for path, video in missing.items())
            for path, result in self._engine.run(programs, tolerate=VIDEO_ERRORS):
                if isinstance(result, Exception):
                    failures.append(result)
                else:
                    write_tensors(path, result | {"version": torch.tensor(VERSION)})
        if failures:
            raise failures[0]

    def recordings(self, videos: Sequence[Video]) -> list[Recording]:
        """Join the videos' cached outputs to their labels."""
        return [read_recording(self.path(video), video) for video in videos]

    def _track(self, job: Job, advance: Advance) -> Program[dict[str, torch.Tensor]]:
        """The head learns from the native branch, plain DAM4SAM, which is the one it reads when tracking."""
        model, branch, geometry = self._engine.model, Branch(), Geometry()
        arrays: dict[str, torch.Tensor] = {}  # On the CPU, so that a long video does not fill the device.
        with self._engine.stream(job.video.false_color, range(job.frames)) as stream:
            for index in range(job.frames):
                features = (yield from stream.next()).features
                if index:
                    prediction = yield from branch.step(features)
                else:
                    prediction = yield from branch.segment_box(features, job.box, model.family)
                    yield from branch.commit(features, prediction)
                seen = yield from observe(prediction, geometry, model.device)
                arrays = arrays or {
                    name: torch.empty(job.frames, *it.shape, dtype=it.dtype) for name, it in seen.items()
                }
                for name, row in seen.items():
                    arrays[name][index] = row
                advance(1)
        return arrays


def read_recording(path: Path, video: Video) -> Recording:
    """Read a cached file, all but its crops and tokens."""
    try:
        with safe_open(path, "np") as file:
            check_version(int(file.get_tensor("version")), VERSION, KIND, path)
            found, geometry = file.get_tensor("boxes").astype(float), file.get_tensor("geometry")
    except SafetensorError as error:
        raise DataError(f"{path}: damaged cache of {video.name} ({error}); delete this file and run again") from None
    unknown = np.full_like(found, np.nan)
    modal, amodal = (unknown if known is None else known for known in (video.modal_boxes, video.amodal_boxes))
    return Recording((video.width, video.height), Job.of(video).box, found, geometry, modal, amodal, path)


def has_truth(video: Video) -> bool:
    """Tell whether a video can be tracked and scored."""
    truth = video.amodal_boxes
    return video.init_box is not None and truth is not None and bool(boxes.present(truth).any())
