"""One frame with its labels and the target's spectrum."""

from typing import TYPE_CHECKING

import numpy as np
from matplotlib import pyplot
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.patches import Patch, Rectangle
from matplotlib.ticker import MaxNLocator

from hotc_modal import boxes

if TYPE_CHECKING:
    from loaders.video import Video

_MASK, _MODAL, _AMODAL, _REST = "#cc79a7", "#56b4e9", "#e69f00", "#777777"  # Distinct to colour-blind eyes too.


def plot_frame(video: "Video", index: int) -> Figure:
    """Draw what the frame has: a plain clip gets no spectrum, and an unlabelled frame no mask."""
    picture, mask, truth = video.false_color(index), video.mask(index), video.amodal_boxes
    amodal = truth[index] if truth is not None else video.init_box if index == 0 else None
    amodal = amodal if amodal is not None and boxes.present(amodal) else None
    cube = video.cube(index) if video.has_cubes else None
    ratios = [2] if cube is None else [2, 1]
    figure, axes = pyplot.subplots(
        1, len(ratios), figsize=(3.7 * sum(ratios), 4.6), width_ratios=ratios, squeeze=False, layout="constrained"
    )
    notes = {"simulated": video.simulated, "target hidden": mask is not None and not mask.any()}
    title = ", ".join([video.name, f"frame {index}", *(note for note, holds in notes.items() if holds)])
    axes[0, 0].set_title(title, parse_math=False)
    _draw_frame(axes[0, 0], picture, mask, amodal)
    if cube is not None:
        _draw_spectra(axes[0, 1], cube, mask, amodal)
    return figure


def _draw_frame(axes: Axes, picture: np.ndarray, mask: np.ndarray | None, amodal: np.ndarray | None) -> None:
    height, width = picture.shape[:2]
    extent = (0, width, height, 0)  # Boxes run along pixels' edges, not through their centres.
    axes.imshow(picture, extent=extent)
    handles: list[Patch] = []
    modal = None
    if mask is not None and mask.any():
        handles.append(Patch(color=_MASK, alpha=0.5, label="mask"))
        axes.imshow(mask[..., None] * np.array(handles[0].get_facecolor()), extent=extent, interpolation="nearest")
        modal = boxes.from_mask(mask)
    for box, colour, style, label in ((modal, _MODAL, "-", "modal box"), (amodal, _AMODAL, "--", "amodal box")):
        if box is not None:
            x, y, across, down = box
            outline = Rectangle((x, y), across, down, fill=False, color=colour, linestyle=style, lw=1.5, label=label)
            handles.append(axes.add_patch(outline))
    axes.set(xlim=extent[:2], ylim=extent[2:], xticks=[], yticks=[])
    if handles:
        axes.legend(handles=handles, loc="upper center", bbox_to_anchor=(0.5, 0), ncols=3, frameon=False)


def _draw_spectra(axes: Axes, cube: np.ndarray, mask: np.ndarray | None, amodal: np.ndarray | None) -> None:
    """Draw medians with their quartiles. Without a mask, the box stands for the target."""
    target, label = np.zeros(cube.shape[:2], bool) if mask is None else mask, "target"
    if mask is None and amodal is not None:
        left, top, right, bottom = boxes.corners(boxes.snap(amodal, *target.shape[::-1])).astype(int)
        target[top:bottom, left:right], label = True, "inside the box"
    bands = np.arange(cube.shape[2])
    for pixels, colour, name in ((cube[target], _MASK, label), (cube[~target], _REST, "background")):
        if len(pixels):
            low, median, high = np.percentile(pixels, [25, 50, 75], axis=0)
            axes.fill_between(bands, low, high, color=colour, alpha=0.2, linewidth=0)
            axes.plot(bands, median, ".-", color=colour, label=name)
    axes.set(xlabel="band (not in wavelength order)", ylabel="raw value: median and quartiles")
    axes.xaxis.set_major_locator(MaxNLocator(integer=True))
    axes.legend(frameon=False)
