"""`hotc-modal bench hymamba`: the scan beside the plain loop, and tracking beside the eager path."""

from collections.abc import Callable, Iterator, Sequence
from copy import deepcopy
from functools import partial
from itertools import cycle, islice

import torch
from torch import Tensor

from hotc_modal.timing import Row, Setup, race
from loaders.opening import open_dataset
from loaders.packed.packing import pack
from loaders.simulator.tree import simulate
from loaders.video import Video
from tracker.devices import dtype_name, resolve_device, resolve_dtype
from tracker.hymamba.config import B224, SMALL, Config
from tracker.hymamba.follower import Follower
from tracker.hymamba.model import HyMamba
from tracker.hymamba.scan import plain_scan, selective_scan
from tracker.hymamba.tracking import BATCH_SIZES, HyMambaTracker
from tracker.training.loop import seeded


def benchmark(setup: Setup) -> Iterator[Row]:
    """Time the paper's model under random weights, which cost what trained ones do."""
    device, config = resolve_device(setup.device), SMALL if setup.quick else B224
    tokens, channels = config.grid**2, 2 * config.width
    for name, length, width in [("tokens", tokens, channels), ("channels", channels, tokens)]:
        for batch in (1,) if setup.quick else (1, 14):
            inputs = scan_inputs(batch, length, width, config.state_size, device)
            scans = {"plain loop": plain_scan, "hotc-modal": selective_scan}
            contenders = {label: partial(_forward_and_backward, scan, inputs) for label, scan in scans.items()}
            yield from race(setup, f"scan over {name}, batch {batch}", contenders, note="forward and backward")
    yield from _tracking(setup, config, device)


def scan_inputs(batch: int, length: int, width: int, size: int, device: torch.device | str = "cpu") -> list[Tensor]:
    """Give seeded inputs for a scan, with steps and decays in the ranges that the model starts from."""
    with seeded(0):
        value, state = torch.randn(batch, length, width), torch.randn(batch, size, width)
        write, read = torch.randn(2, batch, length, size)
        step, decay = 10 ** (-1 - 2 * torch.rand_like(value)), -1 - size * torch.rand(size, width)
    return [tensor.to(device).requires_grad_() for tensor in (value, step, decay, write, read, state)]


def _forward_and_backward(scan: Callable[..., tuple[Tensor, Tensor]], inputs: list[Tensor]) -> None:
    output, state = scan(*inputs)
    torch.autograd.grad(output.sum() + state.sum(), inputs)[-1].cpu()  # The copy waits for the device.


def _tracking(setup: Setup, config: Config, device: torch.device) -> Iterator[Row]:
    on_cuda, dtype = device.type == "cuda", resolve_dtype(setup.dtype, device)
    cases = {"track one video": 1, "track a batch of videos": BATCH_SIZES["cuda"] if on_cuda else 3}
    if not any(map(setup.wants, cases)):
        return
    frames = 100 if on_cuda and not setup.quick else 4
    if setup.data is None:
        tree = simulate(setup.scratch / "tree", videos=3, frames=frames, size=(96, 64) if setup.quick else None)
        pack(tree, setup.scratch / "cache")
    data = open_dataset(setup.data or setup.scratch / "cache")
    with seeded(0):
        model = HyMamba(config).to(device).eval()
    trackers = {
        "eager, float32, one video at a time": HyMambaTracker(Follower(model), 1, read_ahead=False),
        "hotc-modal": HyMambaTracker.of(deepcopy(model), dtype),
    }
    if on_cuda and not setup.quick:
        trackers["hotc-modal --fast"] = HyMambaTracker.of(deepcopy(model), dtype, fast=True)
    note = f"{'your videos' if setup.data else 'simulated, packed'}; random weights; {dtype_name(dtype)}"
    for case, count in cases.items():
        videos = list(islice(cycle(data), count))
        contenders = {name: partial(_track, tracker, videos, frames) for name, tracker in trackers.items()}
        # A video's first frame only cuts the template, so it is not counted.
        yield from race(setup, case, contenders, sum(min(len(video), frames) - 1 for video in videos), "frame", note)


def _track(tracker: HyMambaTracker, videos: Sequence[Video], frames: int) -> None:
    for _, result in tracker.track_many(videos, max_frames=frames):
        if isinstance(result, Exception):
            raise result
