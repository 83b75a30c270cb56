"""Batches from videos of several sensors and sizes."""

from collections.abc import Iterator, Sequence
from math import ceil

import numpy as np
import torch
from torch import Tensor, distributed
from torch.nn import functional
from torch.utils.data import Sampler, default_collate

from hotc_modal.errors import HotcError
from hotc_modal.names import split_name
from loaders.pytorch.datasets import WindowDataset
from loaders.pytorch.transforms import IMAGE_FIELDS, Sample


def collate(samples: Sequence[Sample]) -> Sample:
    """Stack frames or clips, padding with zeros on the right, at the bottom and after the last band.

    Boxes hold as they are. The batch gains `sensor`, a list; `valid`, `(N, H, W)` bool, which is False on padding; and
    with cubes `valid_bands`, `(N, B)` bool.
    """
    batch: Sample = {}
    for key in samples[0]:
        values = [sample[key] for sample in samples]
        if key in IMAGE_FIELDS:
            shapes = torch.tensor([value.shape for value in values])
            values = [_padded(value, shapes.amax(0).tolist()) for value in values]
            if "valid" not in batch:
                batch["valid"] = _within(shapes[:, -2])[:, :, None] & _within(shapes[:, -1])[:, None, :]
            if key == "cube":
                batch["valid_bands"] = _within(shapes[:, -3])
        batch[key] = default_collate(values)  # In a worker it stacks straight into shared memory.
    if "video" in batch:
        batch["sensor"] = [sensor and str(sensor) for sensor, _ in map(split_name, batch["video"])]
    return batch


def _padded(value: Tensor, shape: list[int]) -> Tensor:
    ends = [wanted - found for wanted, found in zip(shape, value.shape, strict=True)]
    return functional.pad(value, [side for end in reversed(ends) for side in (0, end)]) if any(ends) else value


def _within(lengths: Tensor) -> Tensor:
    return torch.arange(int(lengths.max())) < lengths[:, None]


class SensorBatchSampler(Sampler[list[int]]):
    """A `batch_sampler` whose batches each hold one sensor. Each pass shuffles anew; `set_epoch` chooses the pass.

    Under `torch.distributed` each process gets its own equal share of the batches, for which a few are repeated, or
    with `drop_last` left out. `num_replicas` and `rank` override the process group's.
    """

    def __init__(
        self,
        dataset: WindowDataset,
        batch_size: int,
        *,
        shuffle: bool = True,
        drop_last: bool = False,
        seed: int = 0,
        num_replicas: int | None = None,
        rank: int | None = None,
    ) -> None:
        if not isinstance(dataset, WindowDataset):
            raise HotcError(f"a {type(dataset).__name__} has no sensors; give a FrameDataset or a ClipDataset")
        if num_replicas != 1 and distributed.is_available() and distributed.is_initialized():
            num_replicas = num_replicas or distributed.get_world_size()
            rank = distributed.get_rank() if rank is None else rank
        self.num_replicas, self.rank = num_replicas or 1, rank or 0
        if batch_size < 1 or not 0 <= self.rank < self.num_replicas:
            raise HotcError("give a batch size of 1 or more, and a rank from 0 to num_replicas - 1")
        self.batch_size, self.shuffle, self.drop_last, self.seed, self.epoch = batch_size, shuffle, drop_last, seed, 0
        _, kinds = np.unique([str(video.sensor) for video in dataset.videos], return_inverse=True)
        sensors = np.repeat(kinds, dataset.counts)
        self._groups = [np.flatnonzero(sensors == kind) for kind in np.unique(sensors)]

    def set_epoch(self, epoch: int) -> None:
        """Make the next pass that of this epoch, as when resuming."""
        self.epoch = epoch

    def __len__(self) -> int:
        return self._parts(sum(self._parts(len(group), self.batch_size) for group in self._groups), self.num_replicas)

    def __iter__(self) -> Iterator[list[int]]:
        generator = np.random.default_rng([self.seed, self.epoch])
        self.epoch += 1
        arrange = generator.permutation if self.shuffle else np.asarray
        batches = [
            group[part * self.batch_size : (part + 1) * self.batch_size]
            for group in map(arrange, self._groups)
            for part in range(self._parts(len(group), self.batch_size))
        ]
        order = np.resize(arrange(np.arange(len(batches))), len(self) * self.num_replicas)
        for position in order[self.rank :: self.num_replicas]:
            yield batches[position].tolist()

    def _parts(self, total: int, size: int) -> int:
        return total // size if self.drop_last else ceil(total / size)
