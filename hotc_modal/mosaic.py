"""Raw mosaics to cubes and back (Eq. 1). Values are rearranged and never rescaled."""

import numpy as np
from numpy.typing import ArrayLike

from hotc_modal.errors import DataError
from hotc_modal.sensors import Sensor

# An uncropped frame of the XIMEA 5x5 camera. Its last rows lie outside the filter, although a cell would fit there.
XIMEA_FRAME = (1088, 2048)
XIMEA_OFFSET = (3, 0)
XIMEA_ACTIVE = (1080, 2045)


def cube_shape(mosaic_shape: tuple[int, ...], sensor: str, offset: tuple[int, int] | None = None) -> tuple[int, int]:
    """Give the `(H, W)` of the cube that a mosaic of this shape holds."""
    sensor = Sensor(sensor)
    cell = sensor.cell
    if len(mosaic_shape) != 2:
        raise DataError(f"a mosaic has one channel and shape (rows, columns), not {mosaic_shape}; use the raw frames")
    rows, columns = mosaic_shape
    is_ximea = mosaic_shape == XIMEA_FRAME and sensor is Sensor.NIR
    if offset is None:
        if rows % cell or columns % cell:
            hint = f", which is {XIMEA_OFFSET} for an uncropped XIMEA frame" if is_ximea else ""
            raise DataError(
                f"a {columns}x{rows} mosaic does not divide into the {cell}x{cell} cells of {sensor}; "
                f"check the sensor, or give the (row, column) offset of the first cell{hint}"
            )
    elif is_ximea and tuple(offset) == XIMEA_OFFSET:
        rows, columns = XIMEA_ACTIVE
    else:
        rows, columns = rows - offset[0], columns - offset[1]
    if min(rows, columns) < cell or min(offset or (0,)) < 0:
        raise DataError(f"a mosaic of shape {mosaic_shape} has no whole cell at offset {offset or (0, 0)}; check both")
    return rows // cell, columns // cell


def mosaic_to_cube(mosaic: ArrayLike, sensor: str, offset: tuple[int, int] | None = None) -> np.ndarray:
    """Turn a `(rows, columns)` mosaic into an `(H, W, B)` cube of the same type.

    Band `k` lies at row `k // cell`, column `k % cell` of each cell. `offset` is the `(row, column)` of the first whole
    cell. A size that the cell does not divide needs it, since cropping at the wrong place permutes the bands.

    >>> mosaic_to_cube(np.arange(16).reshape(4, 4), "rednir")[0, 0].tolist()
    [0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14]
    """
    mosaic, sensor = np.asarray(mosaic), Sensor(sensor)
    height, width = cube_shape(mosaic.shape, sensor, offset)
    cell, (top, left) = sensor.cell, offset or (0, 0)
    active = np.ascontiguousarray(mosaic[top : top + height * cell, left : left + width * cell])
    # Moving each row of a cell as one item is several times faster than moving its values one by one.
    cell_rows = active.view(f"V{cell * active.itemsize}").reshape(height, cell, width)
    cube = cell_rows.transpose(0, 2, 1).copy().view(active.dtype)
    return np.ascontiguousarray(cube[..., : sensor.bands])


def cube_to_mosaic(cube: ArrayLike, sensor: str) -> np.ndarray:
    """Turn an `(H, W, B)` cube into its mosaic. The position that RedNIR drops is filled with zero."""
    cube, sensor = np.asarray(cube), Sensor(sensor)
    if cube.ndim != 3 or cube.shape[2] != sensor.bands:
        raise DataError(f"a {sensor} cube has shape (H, W, {sensor.bands}), not {cube.shape}; check the sensor")
    (height, width), cell = cube.shape[:2], sensor.cell
    cells = np.pad(cube, ((0, 0), (0, 0), (0, cell**2 - sensor.bands))).reshape(height, width, cell, cell)
    return cells.transpose(0, 2, 1, 3).reshape(height * cell, width * cell)
