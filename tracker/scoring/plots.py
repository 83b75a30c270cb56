"""Success and precision plots."""

import io
from collections.abc import Mapping

import numpy as np
from matplotlib.figure import Figure

from hotc_modal.metrics import DISTANCE_THRESHOLDS, IOU_THRESHOLDS, Scores

# Okabe and Ito's colours, less the yellow, stay apart for colour-blind readers. Dashes keep them apart in grey.
_COLOURS = ("#0072B2", "#D55E00", "#009E73", "#CC79A7", "#E69F00", "#56B4E9", "#000000")
_DASHES = ("-", "--", "-.", ":")
_LONGEST_LABEL = 40


def success_plot(trackers: Mapping[str, Scores]) -> bytes:
    """Give a PNG of the mean success curves, ranked by AUC."""
    curves = {name: (scores.success_curve, scores.auc) for name, scores in trackers.items()}
    return _plot(curves, IOU_THRESHOLDS, _title("Success", trackers), "IoU threshold", "AUC")


def precision_plot(trackers: Mapping[str, Scores]) -> bytes:
    """Give a PNG of the mean precision curves, ranked by their value at 20 pixels."""
    curves = {name: (scores.precision_curve, scores.dp20) for name, scores in trackers.items()}
    title = _title("Precision", trackers)
    return _plot(curves, DISTANCE_THRESHOLDS, title, "Centre distance threshold (pixels)", "DP@20")


def _title(kind: str, trackers: Mapping[str, Scores]) -> str:
    return f"{kind} on simulated video" if any(scores.simulated for scores in trackers.values()) else kind


def _plot(
    curves: Mapping[str, tuple[np.ndarray, float]], steps: np.ndarray, title: str, axis: str, figure_name: str
) -> bytes:
    figure = Figure(figsize=(5.6, 4.4), dpi=150, layout="constrained")  # Not pyplot, whose state is the user's.
    axes = figure.subplots()
    for index, (name, (curve, value)) in sorted(enumerate(curves.items()), key=lambda item: -item[1][1][1]):
        shown = name if len(name) <= _LONGEST_LABEL else f"\N{HORIZONTAL ELLIPSIS}{name[-_LONGEST_LABEL:]}"
        colour, dashes = _COLOURS[index % len(_COLOURS)], _DASHES[index % len(_DASHES)]
        axes.plot(steps, curve, label=f"{value:.3f}  {shown}", linewidth=1.8, color=colour, linestyle=dashes)
    axes.set(title=title, xlabel=axis, ylabel="Share of frames, mean over videos", xlim=(0, steps[-1]), ylim=(0, 1.02))
    axes.grid(color="0.9")
    axes.spines[["top", "right"]].set_visible(False)
    for text in axes.legend(title=figure_name, alignment="left", fontsize="small").get_texts():
        text.set_parse_math(False)  # A tracker's name may hold dollar signs.
    image = io.BytesIO()
    figure.savefig(image, format="png")
    return image.getvalue()
