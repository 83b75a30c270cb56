"""What is measured on a frame when a mask is made, so that ranking doubt never has to read imagery."""

import cv2
import numpy as np

from hotc_modal import boxes
from hotc_modal.sensors import Sensor
from loaders.video import Video

MEASURES = np.dtype(
    [
        ("box", "<f4", 4),  # NaN for an empty mask
        ("area", "<f4"),  # pixels
        ("stray", "<f4"),  # the widest gap from the largest piece to another, over the square root of the area
        ("outside", "<f4"),  # share of the area outside the official box; 0 without one
        ("spectrum", "<f4", Sensor.NIR.bands),  # band-wise mean, padded with NaN; all NaN without a cube
        ("colours", "u1", 64),  # 255 * square root of each cell's share in a 4x4x4 RGB histogram
    ]
)
OFFICIAL_BOX_SLACK = 2  # Pixels, since official boxes are not exact.


def measure(video: Video, frame: int, mask: np.ndarray, official: np.ndarray | None) -> np.ndarray:
    """Measure an `(H, W)` bool mask. The result is an array of one `MEASURES` record."""
    record = np.zeros(1, MEASURES)
    record["box"], record["spectrum"] = boxes.from_mask(mask), np.nan
    if not mask.any():
        return record
    x, y, width, height = region = record["box"][0].astype(int).tolist()
    inside = mask[y : y + height, x : x + width]
    area = np.count_nonzero(inside)
    record["area"], record["stray"] = area, _widest_gap(inside) / np.sqrt(area)
    if official is not None and boxes.present(official):
        left, top, right, bottom = boxes.corners(boxes.expand(official, [OFFICIAL_BOX_SLACK] * 4)).clip(0).astype(int)
        record["outside"] = 1 - np.count_nonzero(mask[top:bottom, left:right]) / area
    cells = (video.false_color(frame)[y : y + height, x : x + width][inside] // 64) @ [16, 4, 1]
    record["colours"] = np.rint(255 * np.sqrt(np.bincount(cells, minlength=64) / len(cells)))
    if video.has_cubes:
        # A median would flip between the materials of a target that has two, such as a coat and trousers.
        mean = video.cube(frame, region)[inside].mean(0)
        record["spectrum"][0, : len(mean)] = mean
    return record


def _widest_gap(mask: np.ndarray) -> float:
    """A post or a branch cuts a target into pieces that lie close together. A stray one lies far from the rest."""
    count, pieces = cv2.connectedComponents(mask.astype(np.uint8))
    distances = cv2.distanceTransform((pieces != np.bincount(pieces[mask]).argmax()).astype(np.uint8), cv2.DIST_L2, 3)
    gaps = np.full(count - 1, np.inf, np.float32)
    np.minimum.at(gaps, pieces[mask] - 1, distances[mask])
    return float(gaps.max())


def spectrum_of(record: np.ndarray | np.void) -> np.ndarray:
    """Give one record's `(B,)` spectrum, which is empty where there is none."""
    padded = record["spectrum"]
    return padded[np.isfinite(padded)]
