"""Who races whom, on which model and videos."""

import gc
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack
from dataclasses import dataclass, replace
from functools import cached_property, partial
from importlib.util import find_spec

import torch

from hotc_modal.errors import DataError
from hotc_modal.terminal import console
from hotc_modal.timing import Row, Setup, race
from loaders.opening import open_dataset
from loaders.simulator.tree import simulate
from loaders.video import Video
from tracker.benchmark import peers
from tracker.benchmark.contenders import Ours, Peer
from tracker.devices import dtype_name, resolve_device, resolve_dtype
from tracker.expander.expansion import HeadExpander
from tracker.expander.head import Config, Head
from tracker.hyperdam.settings import TRACKERS
from tracker.sam import random_models
from tracker.sam.engine import Engine
from tracker.sam.loading import OPEN_MODEL, load_engine, load_network
from tracker.sam.model import SAM3
from tracker.sam.operations import to_pixels
from tracker.sam.transformers_model import TransformersModel
from tracker.sam.tuned_model import TunedModel

RANDOM_SAM3 = "random-sam3"
_META_RESOLUTION = 1008
_OURS = {
    "dam4sam": ("dam4sam", False),
    "hyperdam, shared": ("hyperdam", False),
    "hyperdam, forked": ("hyperdam", True),
}


def benchmark(setup: Setup) -> Iterator[Row]:
    """Time one video alone, then several."""
    device = resolve_device(setup.device)
    is_large = device.type == "cuda" and not setup.quick
    stage = _Stage(setup, device, resolve_dtype(setup.dtype, device), frames=32 if is_large else 1)
    for case, count in (("one video", 1), ("several videos", 8 if is_large else 2)):
        ours = [(name, fast) for fast in (False, True) for name in _OURS if setup.wants(_label(case, name, fast))]
        if ours:
            yield from stage.race(case, stage.videos(count), ours)


def _label(case: str, name: str, fast: bool) -> str:
    return f"{case}: {name}, {'fast' if fast else 'default'}"


@dataclass
class _Stage:
    setup: Setup
    device: torch.device
    dtype: torch.dtype
    frames: int  # Of each video, in a round.

    @cached_property
    def model(self) -> str:
        """SAM 3 is gated, and its speed does not depend on its weights."""
        setup, folder = self.setup, self.setup.scratch / "model"
        if setup.quick and not setup.model:
            return str(random_models.save_tiny_sam2(folder))
        name = setup.model or (RANDOM_SAM3 if self.device.type == "cuda" else OPEN_MODEL)
        return str(random_models.save_full_sam3(folder)) if name == RANDOM_SAM3 else name

    def videos(self, count: int) -> list[Video]:
        setup = self.setup
        length = Ours.frames_to_fill + (setup.rounds + 1) * self.frames + 1  # The last is only encoded ahead.
        size = (96, 64) if setup.quick else None
        root = setup.data or simulate(setup.scratch / "videos", count, length, scenes="clear", size=size)
        usable = [video for video in open_dataset(root) if len(video) >= length and video.init_box is not None]
        if len(usable) < count:
            raise DataError(f"{root}: needs {count} videos with a box and {length} frames; give more, or use --only")
        return usable[:count]

    def engine(self, fast: bool) -> Engine:
        return load_engine(
            self.model, resolution=self.setup.resolution, device=self.device, dtype=self.dtype, fast=fast
        )

    def race(self, case: str, videos: Sequence[Video], ours: Sequence[tuple[str, bool]]) -> Iterator[Row]:
        with ExitStack() as closing:
            model = self.engine(fast=False).model
            builders: dict[str, Callable[[], Peer | Ours]] = {}
            pixels = partial(to_pixels, model)
            if self.device.type == "cuda" and model.family is SAM3 and model.resolution == _META_RESOLUTION:
                if find_spec("sam3"):
                    builders["sam3 package, eager"] = partial(self._meta, videos, pixels, False)
                    builders["sam3 package, compiled"] = partial(self._meta, videos, pixels, True)
                else:
                    console(stderr=True).print("Meta's predictor is left out; install the sam3 extra to time it.")
            builders["transformers"] = partial(self._transformers, videos, pixels)
            for name, fast in ours:
                builders[_label(case, name, fast).partition(": ")[2]] = partial(self._ours, videos, name, fast, closing)
            entrants = {name: self._warm_up(f"{case}: {name}", build) for name, build in builders.items()}
            calls = {name: partial(contender.advance, self.frames) for name, (contender, _, _) in entrants.items()}
            weights = "random" if self.model.startswith(str(self.setup.scratch)) else self.model
            note = (
                f"{model.family.name} at {model.resolution} px, {dtype_name(self.dtype)}; {weights} weights; "
                f"{len(videos)} {'of your videos' if self.setup.data else 'simulated'}"
            )
            units = self.frames * len(videos)
            for row in race(replace(self.setup, only=()), case, calls, units, "frame", note):
                yield _completed(row, *entrants[row.contender], units)

    def _warm_up(self, label: str, build: Callable[[], Peer | Ours]) -> tuple[Peer | Ours, float, int | None]:
        """Give a contender whose memory is full, the seconds that filling it took, and its peak of GPU memory."""
        console(stderr=True).print(f"Warming up {label}")
        if is_cuda := self.device.type == "cuda":
            gc.collect()
            torch.cuda.empty_cache()
            torch.cuda.reset_peak_memory_stats(self.device)
            others = torch.cuda.memory_reserved(self.device)
        contender = build()
        started = self.setup.clock()
        contender.advance(contender.frames_to_fill)
        seconds = self.setup.clock() - started
        return contender, seconds, torch.cuda.max_memory_reserved(self.device) - others if is_cuda else None

    def _transformers(self, videos: Sequence[Video], pixels: peers.Pixels) -> Peer:
        network = load_network(self.model, self.setup.resolution).to(self.device, self.dtype)
        random_models.force_present(network.mask_decoder.pred_obj_score_head.proj_out)
        return Peer(videos, [peers.transformers_logits(network, pixels, video) for video in videos])

    def _meta(self, videos: Sequence[Video], pixels: peers.Pixels, compiled: bool) -> Peer:
        tracker = peers.build_meta_tracker(self.device, compiled)
        random_models.force_present(tracker.sam_mask_decoder.pred_obj_score_head.layers[-1])
        return Peer(videos, [peers.meta_logits(tracker, pixels, video, self.dtype) for video in videos])

    def _ours(self, videos: Sequence[Video], name: str, fast: bool, closing: ExitStack) -> Ours:
        (tracker, forked), engine = _OURS[name], self.engine(fast)
        assert isinstance(engine.model, TransformersModel)
        random_models.force_present(engine.model.network.mask_decoder.pred_obj_score_head.proj_out)
        head = Head(Config(blocks=1, width=8) if self.setup.quick else Config())
        expander = HeadExpander(head, {}, engine.model) if tracker == "hyperdam" else None
        return Ours(engine, videos, TRACKERS[tracker], expander, forked, closing)


def _completed(row: Row, contender: Peer | Ours, filling: float, peak: int | None, units: int) -> Row:
    """Add the warm-up, and what the last round really did."""
    row = replace(row, first_call_seconds=filling + (row.first_call_seconds or 0), peak_bytes=peak)
    if isinstance(contender, Peer):
        return replace(row, note=f"{row.note}; presence forced")
    attended, model = contender.engine.attended, contender.engine.model
    note = f"presence and DRM forced; {len(attended) / units:g} x {min(attended)} memory frames attended"
    if isinstance(model, TunedModel):
        graphs = model.graphs
        note += "" if graphs.compiles and graphs.records else "; NOT fully compiled"
        row = replace(row, compile_seconds=graphs.seconds)
    return replace(row, note=f"{row.note}; {note}")
