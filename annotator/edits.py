"""The changes that the page can ask for. Each is checked as it arrives, and applies itself."""

from abc import abstractmethod
from functools import partial
from itertools import takewhile
from typing import ClassVar, Literal

import numpy as np
from pydantic import BaseModel, ConfigDict, Field, NonNegativeInt

from annotator.clicks import Click, apply_click, largest_piece
from annotator.drawing import draw
from annotator.ledger import StaleError
from annotator.seat import Seat
from hotc_modal import boxes, masks
from hotc_modal.errors import HotcError

MAX_NOTE_LENGTH = 2000
REPLACING_ACTIONS = ("propose", "import", "propagate", "box", "hide")


class Change(BaseModel):
    """`seen` is the video's revision on the page when the reviewer acted, and `tab` tells that page from others."""

    model_config = ConfigDict(allow_inf_nan=False)
    tab: str = Field(max_length=64)
    seen: int = Field(ge=0, lt=2**62)

    @abstractmethod
    def apply(self, seat: Seat) -> dict[str, object]:
        """Make the change on disk.

        The answer may hold a `message` to show, a `frame` to go to, and `idle` if there was nothing to change.
        """


class MaskChange(Change):
    """Makes a frame's next mask from its present one."""

    kind: str
    frame: NonNegativeInt
    uses_model: ClassVar[bool] = False
    no_effect: ClassVar[str | None] = None

    @abstractmethod
    def redraw(self, seat: Seat, mask: np.ndarray) -> np.ndarray:
        """Give the new `(H, W)` mask."""

    def apply(self, seat: Seat) -> dict[str, object]:
        """The model runs outside any transaction, so that it never holds up another reviewer's save."""
        seat.check(self.frame)
        with seat.project.read(seat.key) as ledger:
            old, revision = ledger.entries(self.frame, self.frame).get(self.frame), ledger.revision
        before = masks.decode(old.drawing.rle) if old else np.zeros((seat.video.height, seat.video.width), bool)
        after = self.redraw(seat, before)
        # A stroke that missed must not pass a frame as reviewed. Saying that the target is hidden does.
        idle = np.array_equal(before, after) and not (self.kind == "hide" and not (old and old.reviewed))
        if idle and self.uses_model:
            # Only the model knew the outcome, so the page must take back an acceptance that is waiting behind this.
            raise HotcError(f"that {self.kind} changed nothing; drag a new box, or use the brush")
        model = seat.assistant.name if self.uses_model else (old.drawing.model if old else None)
        extras = old.drawing.extras if old else None
        drawing = None if idle else draw(seat.video, self.frame, after, extras, model=model)
        with seat.project.write(seat.key, self.tab) as ledger:
            ledger.check_fresh(self.frame, self.frame, self.seen)
            if ledger.entries(self.frame, self.frame, since=revision):
                raise StaleError(f"frame {self.frame} was changed meanwhile; look at it and try again")
            if drawing:
                ledger.edit(self.kind, seat.reviewer, self.frame, drawing)
        return {"message": self.no_effect, "idle": True} if idle else {}


class Stroke(MaskChange):
    """The pixels under one stroke of the brush or the eraser, as plain run lengths."""

    kind: Literal["brush", "erase"]
    runs: list[int]

    def redraw(self, seat: Seat, mask: np.ndarray) -> np.ndarray:
        """Add or remove them."""
        stroke = masks.decode({"size": list(mask.shape), "counts": self.runs})
        return mask | stroke if self.kind == "brush" else mask & ~stroke


class Clicks(MaskChange):
    """A click, after the earlier ones on the same frame."""

    kind: Literal["click"]
    clicks: list[Click] = Field(min_length=1, max_length=64)
    uses_model = True

    def redraw(self, seat: Seat, mask: np.ndarray) -> np.ndarray:
        """Ask the model."""
        if not all(0 <= x < seat.video.width and 0 <= y < seat.video.height for x, y, _ in self.clicks):
            raise HotcError("that click is outside the frame; click on the picture")
        with seat.project.read(seat.key) as ledger:
            actions = [event["action"] for event in ledger.history(self.frame) if not event["undone"]]
        since_replaced = takewhile(lambda action: action not in REPLACING_ACTIONS, actions)
        painted = any(action in ("brush", "erase") for action in since_replaced)
        return apply_click(partial(seat.assistant.segment, seat.video, self.frame), mask, self.clicks, painted)


class Box(MaskChange):
    """A box around the target, which replaces the mask."""

    kind: Literal["box"]
    box: tuple[float, float, float, float]
    uses_model = True

    def redraw(self, seat: Seat, mask: np.ndarray) -> np.ndarray:
        """Ask the model."""
        box = boxes.clip(self.box, seat.video.width, seat.video.height)
        if not boxes.present(box):
            raise HotcError("that box is outside the frame; drag it over the target")
        found = seat.assistant.segment(seat.video, self.frame, box=box).mask
        if not found.any():
            raise HotcError("the model found nothing in that box; draw it closer, or use the brush")
        return found


class Clear(MaskChange):
    """Marks the target as fully hidden, or drops stray fragments."""

    kind: Literal["hide", "tidy"]
    no_effect = "There was nothing to remove."

    def redraw(self, seat: Seat, mask: np.ndarray) -> np.ndarray:
        """Keep nothing, or the largest piece."""
        return np.zeros_like(mask) if self.kind == "hide" else largest_piece(mask)


class Verdict(Change):
    """Accepts a range's proposals, or reopens its reviewed frames."""

    kind: Literal["accept", "reopen"]
    first: NonNegativeInt
    last: NonNegativeInt

    def apply(self, seat: Seat) -> dict[str, object]:
        """Frames without a mask stay unlabelled."""
        seat.check(self.first, self.last)
        with seat.project.write(seat.key, self.tab) as ledger:
            ledger.check_fresh(self.first, self.last, self.seen)
            count = ledger.mark(seat.reviewer, self.first, self.last, self.kind == "accept")
        summary = f"{self.kind.title()}ed {count} frame{'s' * (count != 1)} from {self.first} to {self.last}."
        return {"message": summary if self.last > self.first else None, "idle": not count}


class Rewind(Change):
    """Undoes or redoes one of the reviewer's own steps."""

    kind: Literal["undo", "redo"]
    step: int

    def apply(self, seat: Seat) -> dict[str, object]:
        """Frames that someone has changed since stay as they are."""
        with seat.project.write(seat.key, self.tab) as ledger:
            changed, kept = ledger.rewind(seat.reviewer, self.step, self.kind == "redo")
        message = f"Left alone, because they have changed since: {len(kept)} of its frames." if kept else None
        return {"message": message, "frame": changed[0] if len(changed) == 1 else None}


class Note(Change):
    """A remark about a frame."""

    kind: Literal["note"]
    frame: NonNegativeInt
    text: str = Field(min_length=1, max_length=MAX_NOTE_LENGTH)

    def apply(self, seat: Seat) -> dict[str, object]:
        """Notes are only added, so none can be stale."""
        seat.check(self.frame)
        with seat.project.write(seat.key, self.tab) as ledger:
            ledger.note(seat.reviewer, self.frame, self.text)
        return {}


AnyChange = Stroke | Clicks | Box | Clear | Verdict | Rewind | Note
