"""HyMamba as a `Tracker`: several videos in a batch, or one frame at a time."""

import hashlib
from collections import deque
from collections.abc import Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from dataclasses import asdict, dataclass, field
from functools import cached_property
from itertools import islice
from typing import Any, Self

import numpy as np
import torch

from hotc_modal.errors import DataError, HotcError, ModelError
from hotc_modal.files import StrPath
from hotc_modal.sensors import Sensor
from tracker.base import VIDEO_ERRORS, Advance, Job, Tracker
from tracker.devices import dtype_name, resolve_device, resolve_dtype, runs_tuned
from tracker.hymamba.config import FALSE_COLOR
from tracker.hymamba.crops import Picture
from tracker.hymamba.follower import Follower, Sighting, Target
from tracker.hymamba.model import HyMamba
from tracker.hymamba.runner import narrow_weights
from tracker.track import Track

BATCH_SIZES = {"cpu": 8, "cuda": 32}
# With fewer videos than this, too few threads are cutting crops to keep a GPU busy, so whole frames are read ahead.
FRAMES_IN_FLIGHT = 8


@dataclass
class _Lane:
    """One video on its way through the batch."""

    job: Job
    target: Target
    rows: list[np.ndarray] = field(default_factory=list)  # box and confidence
    events: list[dict[str, Any]] = field(default_factory=list)
    ahead: deque[Future[Picture]] = field(default_factory=deque)

    def record(self) -> None:
        self.rows.append(np.append(self.target.box, self.target.confidence))
        if self.target.refreshed:
            self.events.append({"frame": self.target.frame, "kind": "template"})

    def track(self) -> Track:
        rows = np.array(self.rows)
        return Track(self.job.video.name, rows[:, :4], rows[:, :4].copy(), None, rows[:, 4], self.events)


class HyMambaTracker(Tracker):
    """Gives one box a frame and no masks."""

    name = "hymamba"

    def __init__(self, follower: Follower, batch_size: int | None = None, read_ahead: bool | None = None) -> None:
        if batch_size is not None and batch_size < 1:
            raise HotcError(f"batch_size is at least 1, not {batch_size}")
        self.follower, self.config = follower, follower.config
        self.batch_size = batch_size or BATCH_SIZES.get(follower.device.type, BATCH_SIZES["cpu"])
        self.read_ahead = follower.device.type != "cpu" if read_ahead is None else read_ahead

    @classmethod
    def load(
        cls,
        model: StrPath | None,
        device: str = "auto",
        dtype: str = "auto",
        batch_size: int | None = None,
        fast: bool = False,
    ) -> Self:
        """Load the folder that training wrote. On CUDA, `fast` also compiles the network, which takes minutes."""
        if model is None:
            raise ModelError(
                "HyMamba comes without trained weights; run `hotc-modal train hymamba ROOT --out MODEL`, "
                "then track with --model MODEL"
            )
        where = resolve_device(device)
        precision = resolve_dtype(dtype, where)
        return cls.of(HyMamba.load(model).to(where), precision, batch_size, fast)

    @classmethod
    def of(cls, network: HyMamba, dtype: torch.dtype, batch_size: int | None = None, fast: bool = False) -> Self:
        """Take `network` over, with the fast paths of its device."""
        graphs = runs_tuned(network.encoder.text_token.device)
        narrow_weights(network, dtype)
        return cls(Follower(network, dtype, graphs, compiled=fast), batch_size)

    def settings(self) -> dict[str, Any]:
        config = {
            name: list(value) if isinstance(value, tuple) else value for name, value in asdict(self.config).items()
        }
        dtype = dtype_name(self.follower.dtype)
        return {"tracker": self.name, "weights": self._digest, "dtype": dtype, "config": config}

    @cached_property
    def _digest(self) -> str:
        """Identifies the weights themselves, since training on replaces them at the same path."""
        digest = hashlib.sha256()
        for weight in self.follower.model.state_dict().values():
            digest.update(weight.flatten().view(torch.uint8).cpu().numpy().data)
        return digest.hexdigest()

    def _run(self, jobs: Iterator[Job], advance: Advance) -> Iterator[tuple[Job, Track | Exception]]:
        lanes: list[_Lane] = []
        with ThreadPoolExecutor() as readers, ThreadPoolExecutor() as cutters:
            while (starting := list(islice(jobs, self.batch_size - len(lanes)))) or lanes:
                for job in starting:
                    try:
                        lanes.append(self._open(job))
                        advance(1)
                    except VIDEO_ERRORS as error:
                        yield job, error
                yield from ((lane.job, lane.track()) for lane in lanes if len(lane.rows) == lane.job.frames)
                lanes = [lane for lane in lanes if len(lane.rows) < lane.job.frames]
                if self.read_ahead and 0 < len(lanes) < FRAMES_IN_FLIGHT:
                    for lane in lanes:
                        self._queue(lane, readers, FRAMES_IN_FLIGHT // len(lanes))
                seen = list((cutters.map if len(lanes) > 1 else map)(self._look, lanes))
                if sightings := [sighting for sighting in seen if isinstance(sighting, Sighting)]:
                    self.follower.advance(sightings)
                moved, lanes = zip(lanes, seen, strict=True), []
                for lane, sighting in moved:
                    try:
                        if isinstance(sighting, Exception):
                            raise sighting
                        self.follower.refresh(lane.target, sighting.picture)
                    except VIDEO_ERRORS as error:
                        yield lane.job, error
                    else:
                        lane.record()
                        lanes.append(lane)
                advance(len(lanes))

    def _open(self, job: Job) -> _Lane:
        video = job.video
        sensor = self._input(video.sensor if video.has_cubes else None, video.name)
        lane = _Lane(job, self.follower.start(sensor, Picture.of(video, 0, self.config.reads_cubes), job.box))
        lane.record()
        return lane

    def _queue(self, lane: _Lane, readers: ThreadPoolExecutor, depth: int) -> None:
        video, cubes, done = lane.job.video, self.config.reads_cubes, len(lane.rows)
        for frame in range(done + len(lane.ahead), min(done + depth + 1, lane.job.frames)):
            lane.ahead.append(readers.submit(Picture.whole, video, frame, cubes))

    def _look(self, lane: _Lane) -> Sighting | Exception:
        try:
            if lane.ahead:
                return self.follower.look(lane.target, lane.ahead.popleft().result())
            return self.follower.look(lane.target, Picture.of(lane.job.video, len(lane.rows), self.config.reads_cubes))
        except VIDEO_ERRORS as error:
            return error

    def _input(self, sensor: Sensor | None, source: str) -> str:
        """Name the model's input stage for cubes of `sensor`."""
        if not self.config.reads_cubes:
            return FALSE_COLOR
        if sensor is None:
            raise DataError(f"{source}: has no cubes; give them, or use a model trained with --set cubes=false")
        if sensor not in self.config.sensors:
            trained = " and ".join(self.config.sensors)
            raise DataError(f"{source}: this model was trained on {trained} only; train one with {sensor} videos")
        return str(sensor)

    def _start(self, frame: np.ndarray, box: np.ndarray, cube: np.ndarray | None) -> None:
        sensors = {sensor.bands: sensor for sensor in Sensor}
        if cube is not None and self.config.reads_cubes and cube.shape[2] not in sensors:
            known = ", ".join(f"{sensor.bands} for {sensor}" for sensor in Sensor)
            raise DataError(f"init: the cube has {cube.shape[2]} bands; give {known}")
        sensor = self._input(None if cube is None else sensors.get(cube.shape[2]), "init")
        self._target, self.score = self.follower.start(sensor, self._picture(frame, cube), box), 1.0

    def _step(self, frame: np.ndarray, cube: np.ndarray | None) -> np.ndarray:
        picture = self._picture(frame, cube)
        self.follower.advance([self.follower.look(self._target, picture)])
        self.follower.refresh(self._target, picture)
        self.score = self._target.confidence
        return self._target.box.copy()

    def _picture(self, frame: np.ndarray, cube: np.ndarray | None) -> Picture:
        if cube is None or not self.config.reads_cubes:
            return Picture.in_memory(frame, None)
        if cube.dtype not in (np.uint8, np.uint16):
            cube = cube.astype(np.float32)
            if cube.min() < 0:
                raise DataError("the cube holds negative values; give the sensor's counts")
        return Picture.in_memory(frame, cube)
