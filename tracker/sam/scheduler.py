"""Running many programs on one model, in shared batches."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from typing import Any, Generic, TypeVar

import torch

from hotc_modal.errors import ModelError
from tracker.sam.model import SamModel
from tracker.sam.requests import Answer, Program, Request

Key = TypeVar("Key")


@dataclass
class _Running(Generic[Key]):
    key: Key
    program: Program[Any]
    asked: Sequence[Request[Any]] = ()
    answers: dict[Request[Any], Any] = field(default_factory=dict)

    @property
    def waiting(self) -> list[Request[Any]]:
        return [request for request in self.asked if request not in self.answers]


class Scheduler:
    """`batch_size` bounds both the programs that run at once and the requests in a batch."""

    def __init__(self, model: SamModel, batch_size: int) -> None:
        self.model, self.batch_size = model, batch_size
        self.running = 0

    def run(
        self, programs: Iterable[tuple[Key, Program[Answer]]], tolerate: tuple[type[Exception], ...] = ()
    ) -> Iterator[tuple[Key, Answer | Exception]]:
        """Yield each program's key and result as it ends, starting the next in its place.

        An error of a tolerated kind ends only the program that raised it, and is given as its result.
        """
        queue = iter(programs)
        endings: tuple[type[Exception], ...] = (StopIteration, *tolerate)
        running: list[_Running[Key]] = []
        try:
            while True:
                while len(running) < self.batch_size and (entry := next(queue, None)):
                    running.append(_Running(*entry))
                self.running = len(running)
                if not running:
                    return
                if all(task.waiting for task in running):
                    self._serve_next(running)
                for task in [task for task in running if not task.waiting]:
                    try:
                        self._resume(task)
                    except endings as end:
                        running = [other for other in running if other is not task]
                        yield task.key, end.value if isinstance(end, StopIteration) else end
        finally:
            for task in running:
                task.program.close()

    @torch.inference_mode()
    def _resume(self, task: _Running[Key]) -> None:
        answers = [task.answers[request] for request in task.asked]
        task.asked = task.program.send(answers) if task.asked else next(task.program)
        known = ((request, _shelf(request)) for request in task.asked)
        task.answers = {request: shelf[_label(request)] for request, shelf in known if _label(request) in shelf}

    @torch.inference_mode()
    def _serve_next(self, running: Sequence[_Running[Key]]) -> None:
        waiting = list(dict.fromkeys(request for task in running for request in task.waiting))
        key = min(waiting, key=lambda request: request.patience).batch_key
        batch = [request for request in waiting if request.batch_key == key][: self.batch_size]
        try:
            answers = dict(zip(batch, self.serve(batch), strict=True))
        except torch.OutOfMemoryError:
            if self.batch_size == 1:
                raise ModelError(f"{self.model.device} is out of memory; free it, or lower --resolution") from None
            self.batch_size = max(1, len(batch) // 2)
            return
        for request, answer in answers.items():
            _shelf(request)[_label(request)] = answer
        for task in running:
            task.answers |= {request: answers[request] for request in task.asked if request in answers}

    def serve(self, batch: Sequence[Request[Answer]]) -> list[Answer]:
        """Answer requests of one kind."""
        return batch[0].serve(self.model, batch)


def _shelf(request: Request[Any]) -> dict[Any, Any]:
    """Give the place where a request's answer is kept for as long as its frame is."""
    features = getattr(request, "features", None)
    return {} if features is None else features.answers


def _label(request: Request[Any]) -> Any:
    """Name a request without its features, so that they and their answers form no cycle and are freed at once."""
    if not hasattr(request, "features"):
        return None
    return type(request), *(value for name, value in vars(request).items() if name != "features")
