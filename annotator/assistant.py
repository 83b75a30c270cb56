"""The model behind the page. It loads in the background, and does one thing at a time."""

import threading
from collections.abc import Callable, Iterator, Mapping, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from functools import lru_cache
from typing import TYPE_CHECKING, Any

import numpy as np

from annotator.drawing import model_label
from hotc_modal.errors import ModelError, describe
from hotc_modal.terminal import console
from loaders.video import Video

if TYPE_CHECKING:
    from tracker.sam.engine import Engine

ENCODED_FRAMES = 4


class Assistant:
    """Runs a SAM engine on one thread, in the order asked, so that a click waits for one frame of a propagation."""

    def __init__(self, load: "Callable[[], Engine] | None") -> None:
        self.name: str | None = None
        self._thread = ThreadPoolExecutor(1, "model")
        self._engine: Future[Engine] = Future()
        self._glance: Future[Any] = Future()
        self._features = lru_cache(ENCODED_FRAMES)(self._encode)
        if load is None:
            self._engine.set_exception(ModelError("the server was started with --no-model"))
        else:
            # A daemon, so that Ctrl-C does not wait for a download.
            threading.Thread(target=self._load, args=[load], daemon=True).start()

    def state(self) -> dict[str, str | None]:
        """Say whether the model is `loading`, `ready` or `off`, and why."""
        if not self._engine.done():
            return {"name": self.name, "state": "loading", "detail": "the model is still loading"}
        error = self._engine.exception()
        return {"name": self.name, "state": "off" if error else "ready", "detail": describe(error) if error else None}

    def require(self) -> None:
        """Raise unless the model is ready."""
        if (state := self.state())["state"] != "ready":
            raise ModelError(f"{state['detail']}; the brush and the eraser work without it")

    def prepare(self, video: Video, frame: int) -> Future[Any]:
        """Encode a frame while the reviewer looks at it, in place of any earlier one that has not begun."""
        self.require()
        self._glance.cancel()
        self._glance = self._thread.submit(self._features, video, frame)
        return self._glance

    def segment(self, video: Video, frame: int, **prompt: Any) -> Any:
        """Give the engine's prediction for `points`, `labels`, a `box` and a `mask`."""
        self.require()
        return self._thread.submit(
            lambda: self._engine.result().segment(self._features(video, frame), **prompt)
        ).result()

    def follow(self, video: Video, frames: Sequence[int], known: Mapping[int, np.ndarray]) -> Iterator[tuple[int, Any]]:
        """Yield each frame with its prediction, from a memory that holds only the `known` masks."""
        steps = self._thread.submit(
            lambda: iter(self._engine.result().follow(video.false_color, frames, known))
        ).result()
        while step := self._thread.submit(next, steps, None).result():
            yield step

    def _encode(self, video: Video, frame: int) -> Any:
        return self._engine.result().encode(video.false_color(frame))

    def _load(self, load: "Callable[[], Engine]") -> None:
        try:
            engine = load()
            self.name = model_label(engine.model.name)
            self._engine.set_result(engine)
        except Exception as error:  # noqa: BLE001 - Whatever went wrong, the page must say so and go on without it.
            self._engine.set_exception(error)
            console(stderr=True).print(f"Reviewing without a model: {describe(error)}")
