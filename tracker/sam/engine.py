"""The one engine behind the trackers, the review tool and expander training."""

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from typing import Any, cast
from weakref import WeakKeyDictionary

import numpy as np
import torch
from numpy.typing import ArrayLike

from hotc_modal import boxes
from hotc_modal.errors import HotcError
from tracker.devices import dtype_name
from tracker.sam.branch import Branch, box_points
from tracker.sam.frames import FrameStream
from tracker.sam.model import SamModel
from tracker.sam.operations import Adopt, Encode, Given, Predict, Prompt
from tracker.sam.requests import Answer, Program, Request
from tracker.sam.results import Features, Prediction
from tracker.sam.scheduler import Scheduler

_MAX_BATCH = 8
_BUSY_CELLS = 4096  # One video is encoded about this many cells at a time: a full-size frame, or several small ones.
_BYTES_A_CELL = 150_000  # Peak working memory of one frame, for each cell of the feature grid.


class Engine(Scheduler):
    """A model with its scheduler. It is not safe to call from two threads at once."""

    def __init__(self, model: SamModel, batch_size: int | None = None) -> None:
        if batch_size is not None and batch_size < 1:
            raise HotcError(f"the batch size is at least 1, not {batch_size}")
        super().__init__(model, batch_size or _fitting_batch(model))
        self.overlaps = model.device.type == "cuda"  # Whether the device works on while the host does.
        self._streams: WeakKeyDictionary[FrameStream, None] = WeakKeyDictionary()  # A set that keeps its order.

    def settings(self) -> dict[str, Any]:
        """Give what results depend on."""
        model = self.model
        return {
            "model": model.name,
            "weights": model.digest,
            "resolution": model.resolution,
            "dtype": dtype_name(model.dtype),
            "fast": model.fast,
        }

    def stream(
        self,
        read_picture: Callable[[int], np.ndarray],
        indices: Iterable[int],
        read_cube: Callable[[int], np.ndarray] | None = None,
    ) -> FrameStream:
        """Give frames that are encoded far enough ahead to fill a batch, with those of the other running programs."""
        stream = FrameStream(read_picture, indices, read_cube, self._frames_ahead)
        self._streams[stream] = None
        return stream

    def serve(self, batch: Sequence[Request[Any]]) -> list[Any]:
        """Before waiting for predictions, queue the next frames, so that the device encodes while the host decides."""
        if not (self.overlaps and isinstance(batch[0], Predict)):
            return super().serve(batch)
        collect = Predict.launch(self.model, cast(Sequence[Predict], batch))
        if due := [frame for stream in self._streams for frame in stream.due()][: self.batch_size]:
            encoded = self.serve([Encode(frame.reading.result()) for frame in due])
            for frame, features in zip(due, encoded, strict=True):
                frame.features = features
        return collect()

    def finish(self, program: Request[Answer] | Program[Answer]) -> Answer:
        """Run one program, or one request, to its end."""
        ((_, result),) = self.run([(None, program.__iter__())])
        return cast(Answer, result)  # No error is tolerated.

    def encode(self, picture: np.ndarray) -> Features:
        """Encode an `(H, W, 3)` uint8 picture."""
        return self.finish(Encode(picture))

    def segment(
        self,
        features: Features,
        points: ArrayLike = (),
        labels: ArrayLike = (),
        box: ArrayLike | None = None,
        mask: np.ndarray | None = None,
    ) -> Prediction:
        """Segment from `(N, 2)` points labelled 1 (target) or 0, a box, or both. They refine `mask`, if given."""
        clicks = zip(np.reshape(points, (-1, 2)).tolist(), np.ravel(labels).tolist(), strict=True)
        prompt = (
            *(() if box is None else box_points(boxes.as_boxes(box))),
            *((x, y, int(label)) for (x, y), label in clicks),
        )
        if not prompt:
            raise HotcError("segmenting needs a point or a box")
        hint = Given(mask) if mask is not None and mask.any() else None
        return self.finish(Prompt(features.anew(), prompt, several=len(prompt) == 1 and hint is None, hint=hint))

    def follow(
        self, read_picture: Callable[[int], np.ndarray], frames: Sequence[int], known: Mapping[int, np.ndarray]
    ) -> Iterator[tuple[int, Prediction]]:
        """Track along `frames`, in any order of time, with a fresh memory, and yield each frame that is not known.

        `known` maps frames to true masks. Those outside `frames` are remembered first, in their order, and the others
        as they are reached. Either way they anchor the memory.
        """
        order = [*(index for index in known if index not in frames), *frames]
        if not order or order[0] not in known:
            raise HotcError("following needs a known mask to start from")
        branch = Branch()
        with self.stream(read_picture, order) as stream:
            for index in order:
                features = self.finish(stream.next()).features
                if index not in known:
                    yield index, self.finish(branch.step(features))
                    continue
                adopted = self.finish(Adopt(features, Given(known[index])))
                self.finish(branch.commit(features, adopted, is_anchor=adopted.visible))

    def _frames_ahead(self) -> int:
        return max(1, min(self.batch_size // max(1, self.running), _BUSY_CELLS // self.model.grid**2))


def _fitting_batch(model: SamModel) -> int:
    """A CPU is as busy with one frame as with many."""
    if model.device.type != "cuda":
        return 1
    free, _ = torch.cuda.mem_get_info(model.device)
    fitting = np.clip(0.7 * free / (_BYTES_A_CELL * model.grid**2), 1, _MAX_BATCH)
    return 2 ** int(np.log2(fitting))  # Such a batch is one graph.
