"""Which past frames are kept and attended to. Times count steps from the start, whichever way a video is played."""

from abc import ABC, abstractmethod
from typing import Generic, NamedTuple, TypeVar

from tracker.sam.model import MEMORY_FRAMES

Entry = TypeVar("Entry")

ANCHOR_ROW = MEMORY_FRAMES - 1
POINTER_SPAN = 15
_LATER_ANCHORS = 3
_RECENT_STRIDE = 5


class Selection(NamedTuple):
    """The times that a frame attends to."""

    frames: list[tuple[int, int]]  # with rows of the temporal table
    pointers: list[tuple[int, float]]  # with positions


class Memory(ABC, Generic[Entry]):
    """Holds only what can still be attended to, so it does not grow with the video."""

    keeps_hidden: bool  # Whether a frame that shows nothing is remembered.

    def __init__(self) -> None:
        self.entries: dict[int, Entry] = {}
        self.anchors: list[int] = []

    def add(self, time: int, entry: Entry, is_anchor: bool = False) -> None:
        """Keep a frame. The first must be an anchor."""
        self.entries[time] = entry
        if is_anchor:
            self.anchors.append(time)
        # One more than is attended, because the newest anchor sits out the next frame.
        del self.anchors[1 : -(_LATER_ANCHORS + 1)]
        wanted = self._wanted(time)
        self.entries = {kept: entry for kept, entry in self.entries.items() if kept in wanted}

    @abstractmethod
    def select(self, time: int) -> Selection:
        """Give what the frame at `time` attends to."""

    def _wanted(self, time: int) -> set[int]:
        return {*self.anchors, *range(time - POINTER_SPAN + 1, time + 1)}


class SamMemory(Memory[Entry]):
    """SAM's own policy: the prompted frame and the last six, visible or not."""

    keeps_hidden = True

    def select(self, time: int) -> Selection:
        first = self.anchors[0]
        past = [kept for kept in self.entries if kept != first]
        return Selection(
            [(first, ANCHOR_ROW), *((kept, time - kept - 1) for kept in past if time - kept < MEMORY_FRAMES)],
            [(kept, (time - kept) / POINTER_SPAN) for kept in (first, *past)],
        )


class DamMemory(Memory[Entry]):
    """DAM4SAM's policy: anchors form the distractor-resolving memory (DRM), spaced frames the recent one (RAM)."""

    keeps_hidden = False

    def __init__(self) -> None:
        super().__init__()
        self._spaced: list[int] = []  # The newest ordinary frames at multiples of the stride.
        self._newest: int | None = None  # The newest ordinary frame.

    def add(self, time: int, entry: Entry, is_anchor: bool = False) -> None:
        if not is_anchor:
            self._newest = time
            if time % _RECENT_STRIDE == 0:
                self._spaced = [*self._spaced, time][-(MEMORY_FRAMES - 1) :]
        super().add(time, entry, is_anchor)

    def select(self, time: int) -> Selection:
        first, *later = self.anchors
        resolving = [first, *[anchor for anchor in later if anchor <= time - 2][-_LATER_ANCHORS:]]
        previous = time - 1 if time - 1 in self.entries and time - 1 != first else self._newest
        recent = [] if previous is None else [previous, *(kept for kept in self._spaced[::-1] if kept < previous)]
        pointed = [kept for kept in self.entries if kept in resolving or kept >= time - POINTER_SPAN]
        span = min(time - first, POINTER_SPAN)
        return Selection(
            [(kept, ANCHOR_ROW) for kept in resolving]
            + [(kept, rank) for rank, kept in enumerate(recent[: MEMORY_FRAMES - len(resolving)])],
            [(kept, (time - kept) / span) for kept in pointed],
        )

    def _wanted(self, time: int) -> set[int]:
        return super()._wanted(time) | {*self._spaced} | ({self._newest} if self._newest is not None else set())
