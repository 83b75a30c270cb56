"""The scenery behind the actors: a wall or sky, the ground, and clutter on both."""

import cv2
import numpy as np
from numpy.random import Generator

from loaders.simulator import shapes
from loaders.simulator.actors import Size, clouds

MATERIALS = 8
_PLATE_SCALE = 1.4  # The scenery is this much larger than the frame, to leave the camera room.


class Backdrop:
    """How much of each material lies at each place, shading included."""

    def __init__(self, rng: Generator, size: Size) -> None:
        self.size = size
        plate = width, height = round(size[0] * _PLATE_SCALE), round(size[1] * _PLATE_SCALE)
        labels, tone = _draw_layout(rng, plate)
        tone = tone / np.float32(160) * np.exp(0.13 * clouds(rng, plate, height / 2, 0.5))
        tone *= np.exp(
            rng.uniform(0.06, 0.16) * clouds(rng, plate, 12, 0.95) * np.where(labels == 0, 0.3, 1), dtype="f4"
        )
        patchiness = (0.2 + 0.22 * clouds(rng, plate, height / 6, 0.75)).clip(0, 0.7)
        shares = np.zeros((height, width, MATERIALS), np.float32)
        np.put_along_axis(shares, labels[..., None], (tone * (1 - patchiness))[..., None], -1)
        np.put_along_axis(shares, labels[..., None] ^ 1, (tone * patchiness)[..., None], -1)
        defocus = rng.uniform(0.6, 1.2)
        # OpenCV warps four channels at a time.
        self._halves = [cv2.GaussianBlur(half.copy(), (5, 5), defocus) for half in np.split(shares, 2, -1)]

    def view(self, shift: complex, turn: complex, materials: np.ndarray) -> np.ndarray:
        """Give the `(H, W, C)` float32 picture of `(8, C)` materials from one position of the camera."""
        middle = complex(*self._halves[0].shape[1::-1]) / 2
        columns = np.array([turn, 1j * turn, complex(*self.size) / 2 + shift - turn * middle])
        matrix = np.array([columns.real, columns.imag])
        halves = [cv2.warpAffine(half, matrix, self.size, borderMode=cv2.BORDER_REFLECT) for half in self._halves]
        shares = cv2.merge(halves).reshape(-1, MATERIALS)
        return (shares @ materials.astype(np.float32)).reshape(*self.size[::-1], -1)


def _draw_layout(rng: Generator, size: Size) -> tuple[np.ndarray, np.ndarray]:
    """Give each pixel's main material and its brightness, both uint8."""
    width, height = size
    canvas = np.full((height, width, 2), (0, 170), np.uint8)

    def fill(points: np.ndarray, material: int | np.integer, tone: float) -> None:
        corners = np.rint(np.stack([points.real, points.imag], -1)).astype(np.int32)
        cv2.fillPoly(canvas, [corners], (int(material), int(tone)))

    horizon = height * rng.uniform(0.25, 0.55)
    for _ in range(rng.integers(4, 12)):  # Buildings or furniture, with rows of windows.
        x, half_width, tall = rng.uniform(0, width), height * rng.uniform(0.06, 0.25), horizon * rng.uniform(0.3, 0.9)
        fill(shapes.oval(complex(x, horizon), half_width, tall, 0.97), rng.integers(4, 8), rng.uniform(110, 200))
        pane, tone = rng.integers(MATERIALS), rng.uniform(70, 170)
        for across in np.linspace(-0.65, 0.65, rng.integers(0, 5)):
            for up in (0.25, 0.5, 0.75):
                centre = complex(x + across * half_width, horizon - up * tall)
                fill(shapes.oval(centre, 0.12 * half_width, 0.07 * tall, 0.95), pane, tone)
    slope = rng.normal(0, 0.03) * height
    fill(np.array([1j * (horizon - slope), width + 1j * (horizon + slope), width + 1j * height, 1j * height]), 2, 160)
    vanishing = complex(rng.uniform(0, width), horizon)
    for _ in range(rng.integers(1, 5)):  # Paths that run into the distance.
        near, breadth = complex(rng.uniform(-width, 2 * width), height), width * rng.uniform(0.02, 0.35)
        fill(np.array([vanishing, near, near + breadth]), rng.integers(2, 6), rng.uniform(120, 200))
    for depth in np.sort(rng.random(rng.integers(20, 60)) ** 2):  # Shrubs on the horizon, stones nearer by.
        centre = complex(rng.uniform(0, width), horizon + depth * (height - horizon))
        radius = height * (rng.uniform(0.02, 0.08) if depth < 0.05 else rng.uniform(0.005, 0.025))
        fill(centre + radius * shapes.lump(rng, 0.5), rng.integers(2, 8), rng.uniform(90, 200))
    return canvas[..., 0], canvas[..., 1]
