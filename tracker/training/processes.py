"""The processes that train one model together, and the device of this one."""

import os
from collections.abc import Callable
from datetime import timedelta
from typing import TypeVar

from accelerate import PartialState
from accelerate.utils import broadcast_object_list, reduce
from torch import Tensor, nn
from torch.nn.parallel import DistributedDataParallel

from hotc_modal.errors import HotcError, describe
from tracker.devices import resolve_device
from tracker.launch import is_leader, launch_place

# The other processes wait while the first one validates.
PATIENCE = timedelta(hours=6)
MOST_WORKERS = 8

Value = TypeVar("Value")


class Processes:
    """Joins the others, if torchrun started any.

    accelerate keeps its first device and precision for the life of the interpreter, and an `Accelerator` takes further
    settings from the environment. So a lone process leaves that state to the caller, and several use only the group.
    """

    def __init__(self, device: str = "auto") -> None:
        self.device, (self.rank, self.count) = resolve_device(device), launch_place()
        if self.count > 1:
            if ":" in device or self.device.type == "mps":
                raise HotcError(
                    f"several processes cannot share {self.device}; use --device cuda or cpu, "
                    "and choose GPUs with CUDA_VISIBLE_DEVICES"
                )
            PartialState(cpu=self.device.type == "cpu", timeout=PATIENCE)

    @property
    def workers(self) -> int:
        """How many processes should draw batches for this one. On a CPU the network needs every core."""
        cores = (os.cpu_count() or 1) // int(os.environ.get("LOCAL_WORLD_SIZE", "1"))
        return 0 if self.device.type == "cpu" else min(MOST_WORKERS, max(1, cores))

    def place(self, model: nn.Module) -> nn.Module:
        """Move `model` to the device, and have its gradients averaged over the processes."""
        model = model.to(self.device)
        return model if self.count == 1 else DistributedDataParallel(model, find_unused_parameters=True)

    def mean(self, values: Tensor) -> Tensor:
        """Average a tensor over the processes."""
        return values if self.count == 1 else reduce(values, "mean")

    def from_first(self, value: Value) -> Value:
        """Give the first process's `value`."""
        return value if self.count == 1 else broadcast_object_list([value])[0]

    def on_first(self, action: Callable[[], object]) -> None:
        """Run `action` in the first process while the others wait. If it fails, they all stop with its message."""
        if self.count == 1:
            action()
            return
        failure = None
        if is_leader():
            try:
                action()
            except (HotcError, OSError) as error:
                failure = describe(error)
        if message := self.from_first(failure):
            raise HotcError(message)

    def wait(self) -> None:
        """Go on once every process has come this far."""
        if self.count > 1:
            PartialState().wait_for_everyone()
