"""Batches as a function of the step number, which is what makes a resumed run exact."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np
import torch
from torch.utils.data import DataLoader, Dataset

from hotc_modal.errors import HotcError, describe

Batch = dict[str, Any]
Draw = Callable[[np.random.Generator, int], Batch]


@dataclass
class StepBatches(Dataset):
    """Item `step` is one process's share of that step's batch."""

    draw: Draw
    size: int
    seed: int
    rank: int

    def __getitem__(self, step: int) -> Batch | HotcError:
        try:
            return self.draw(np.random.default_rng([self.seed, step, self.rank]), self.size)
        except (HotcError, OSError) as error:
            # Raised inside a worker, the message would reach the user wrapped in a traceback.
            return error if isinstance(error, HotcError) else HotcError(describe(error))

    def load(self, steps: range, workers: int, device: torch.device) -> Iterator[Batch]:
        """Yield the batches of `steps` as tensors, drawn ahead by `workers` processes."""
        pin = device.type == "cuda"
        for batch in DataLoader(self, batch_size=None, sampler=steps, num_workers=workers, pin_memory=pin):
            if isinstance(batch, HotcError):
                raise batch
            yield batch
