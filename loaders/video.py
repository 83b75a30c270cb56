"""One video: its imagery and its labels, wherever each is stored."""

import operator
from abc import ABC, abstractmethod
from dataclasses import dataclass
from typing import TYPE_CHECKING

import numpy as np
from numpy.typing import ArrayLike

from hotc_modal import boxes
from hotc_modal.errors import DataError, HotcError
from hotc_modal.names import video_name
from hotc_modal.sensors import Sensor

if TYPE_CHECKING:
    from matplotlib.figure import Figure

Region = tuple[int, int, int, int]


class Imagery(ABC):
    """A store of frames. It is lazy, picklable, and safe to read from threads and forked workers.

    `Video` has checked every index and region that it passes on.
    """

    @abstractmethod
    def __len__(self) -> int: ...

    @property
    @abstractmethod
    def size(self) -> tuple[int, int]:
        """`(width, height)` of the cube."""

    @property
    def has_cubes(self) -> bool:
        """Whether `cube` works."""
        return False

    @property
    def derived_false_color(self) -> bool:
        """Whether the false colour is computed from the cubes, for want of the organisers' own."""
        return False

    @abstractmethod
    def false_color(self, index: int) -> np.ndarray:
        """Give `(H, W, 3)` uint8."""

    def stored_picture(self, index: int) -> bytes | None:
        """Give the false-colour file's own bytes, or None where the frame has no file of its own."""
        return None

    def cube(self, index: int, region: Region) -> np.ndarray:
        """Give `(h, w, B)` for a region inside the frame."""
        raise NotImplementedError

    @abstractmethod
    def fingerprint(self) -> str:
        """Give a digest that changes when the stored frames do, without decoding any."""


class Labels:
    """What is known about a video's target. This base knows nothing; each store overrides what it has."""

    @property
    def init_box(self) -> np.ndarray | None:
        """The `(4,)` box that tracking starts from."""
        return None

    @property
    def written_boxes(self) -> np.ndarray | None:
        """`(N, 4)` amodal boxes as their file spells them."""
        return None

    @property
    def modal_boxes(self) -> np.ndarray | None:
        """`(N, 4)` tight boxes of the masks."""
        return None

    @property
    def labelled(self) -> np.ndarray | None:
        """`(N,)` bool: which frames have a mask."""
        return None

    def mask(self, index: int) -> np.ndarray | None:
        """Give `(H, W)` bool, or None for an unlabelled frame."""
        return None

    @property
    def attributes(self) -> tuple[str, ...]:
        """The benchmark's attributes, such as OCC."""
        return ()

    @property
    def simulated(self) -> bool:
        """Whether the simulator made or altered the video."""
        return False

    @property
    def annotation_only(self) -> bool:
        """Whether fitting and model selection must leave the video alone."""
        return False


@dataclass(frozen=True, eq=False, repr=False)
class Video:
    """A hyperspectral video or a plain clip. Nothing is read until it is asked for."""

    title: str
    sensor: Sensor | None
    split: str | None
    imagery: Imagery
    labels: Labels

    def __len__(self) -> int:
        return len(self.imagery)

    def __bool__(self) -> bool:
        return True

    def __repr__(self) -> str:
        return f"Video({self.name!r}, split={self.split!r})"

    @property
    def name(self) -> str:
        """`<sensor>-<title>`, or the title alone for a plain clip."""
        return video_name(self.sensor, self.title)

    @property
    def width(self) -> int:
        """Width of the cube in pixels."""
        return self.imagery.size[0]

    @property
    def height(self) -> int:
        """Height of the cube in pixels."""
        return self.imagery.size[1]

    @property
    def has_cubes(self) -> bool:
        """False for a plain clip, and where only the false colour was downloaded."""
        return self.imagery.has_cubes

    @property
    def derived_false_color(self) -> bool:
        """True where only mosaics were found, so that the false colour is computed from them."""
        return self.imagery.derived_false_color

    def false_color(self, index: int) -> np.ndarray:
        """Give a frame as `(H, W, 3)` uint8."""
        return self.imagery.false_color(self._frame(index))

    def cube(self, index: int, region: ArrayLike | None = None) -> np.ndarray:
        """Give a frame as `(H, W, B)` in the sensor's integer type, or only its `(x, y, width, height)` region."""
        if not self.has_cubes:
            raise DataError(f"{self.name}: has no mosaics, so no cubes; put its HSI folder beside the false colour")
        return self.imagery.cube(self._frame(index), self._region(region))

    def mask(self, index: int) -> np.ndarray | None:
        """Give the visible target as `(H, W)` bool: all False when it is hidden, None when the frame is unlabelled."""
        return self.labels.mask(self._frame(index))

    @property
    def labelled(self) -> np.ndarray:
        """`(N,)` bool: which frames have a mask."""
        known = self.labels.labelled
        return np.zeros(len(self), bool) if known is None else known.copy()

    @property
    def init_box(self) -> np.ndarray | None:
        """The `(4,)` box that tracking starts from, if the video has one."""
        return _with_nan(self.labels.init_box)

    @property
    def modal_boxes(self) -> np.ndarray | None:
        """`(N, 4)` tight boxes of the masks, NaN where hidden or unlabelled. None for a video without masks."""
        return _with_nan(self.labels.modal_boxes)

    @property
    def amodal_boxes(self) -> np.ndarray | None:
        """`(N, 4)` official boxes around the whole target, NaN where absent. None where the truth is withheld."""
        return _with_nan(self.labels.written_boxes)

    @property
    def written_boxes(self) -> np.ndarray | None:
        """The official boxes as their file spells them, which the organisers' scoring script depends on."""
        written = self.labels.written_boxes
        return None if written is None else written.copy()

    @property
    def attributes(self) -> tuple[str, ...]:
        """The benchmark's attributes, such as OCC."""
        return self.labels.attributes

    @property
    def simulated(self) -> bool:
        """Whether the simulator made or altered this video."""
        return self.labels.simulated

    @property
    def annotation_only(self) -> bool:
        """Whether fitting and model selection must leave this video alone."""
        return self.labels.annotation_only

    def plot(self, index: int = 0) -> "Figure":
        """Draw a frame with its mask and both boxes, beside the target's spectrum, and give the Matplotlib figure."""
        from loaders.plotting import plot_frame  # Matplotlib is slow to import.

        return plot_frame(self, self._frame(index))

    def _frame(self, index: int) -> int:
        if not -len(self) <= operator.index(index) < len(self):
            raise IndexError(f"{self.name} has frames 0 to {len(self) - 1}, not {index}")
        return int(index) % len(self)

    def _region(self, region: ArrayLike | None) -> Region:
        frame_width, frame_height = self.imagery.size
        if region is None:
            return 0, 0, frame_width, frame_height
        values = np.ravel(region).tolist()
        if len(values) == 4 and all(value % 1 == 0 for value in values):
            x, y, width, height = map(int, values)
            if 0 <= x < x + width <= frame_width and 0 <= y < y + height <= frame_height:
                return x, y, width, height
        raise HotcError(
            f"{self.name}: the region {values} is not whole pixels inside the {frame_width}x{frame_height} frame; "
            "give x, y, width, height, for example from boxes.snap"
        )


def _with_nan(values: np.ndarray | None) -> np.ndarray | None:
    return None if values is None else boxes.mark_absent(values)
