"""Annotations with every kind of frame, for the tests of releases and formats."""

import numpy as np

from hotc_modal import masks
from loaders.release.annotations import FrameAnnotation, VideoAnnotations


def random_masks(count, seed=0, height=8, width=12):
    return np.random.default_rng(seed).random((count, height, width)) > 0.7


def plain(stack, name="vis-car1", split=None, **flags):
    """Annotations of these masks, of which None is unlabelled."""
    height, width = next(mask.shape for mask in stack if mask is not None)
    frames = [
        FrameAnnotation() if mask is None else FrameAnnotation(masks.encode(mask)["counts"], "imported")
        for mask in stack
    ]
    return VideoAnnotations(name, split, width, height, frames, **flags)


def varied():
    """Unlabelled ends, hidden and full frames, two sizes, a name in two splits, and awkward text."""
    speckle, hidden, full = (
        masks.encode(mask)["counts"] for mask in (np.tri(8, 12, dtype=bool), np.zeros((8, 12)), np.ones((8, 12)))
    )
    frames = [
        FrameAnnotation(amodal_box=(0.1, -2.0, 1 / 3, 4.0)),
        FrameAnnotation(speckle, "edited", "facebook/sam3", "Zoë <b>", "2026-05-01T10:00:00+00:00", "file:00ff"),
        FrameAnnotation(hidden, "accepted", reviewer="=1+1", amodal_box=(1.0, 2.0, 3.0, 4.0)),
        FrameAnnotation(),
        FrameAnnotation(full, "model-labelled", "facebook/sam3", official_id="nir-ball&mirror9_16309"),
        FrameAnnotation(),
    ]
    return [
        VideoAnnotations("nir-ball&mirror9", "training", 12, 8, frames, license="cc-by-4.0", credit="A | B <i>"),
        plain(np.eye(15, dtype=bool).reshape(15, 3, 5)[::7], "nir-ball&mirror9", "validation", annotation_only=True),
        plain([np.eye(4, dtype=bool)], "../a clip: 1.", simulated=True),
        VideoAnnotations("vis-untouched", "ranking 2", 12, 8, [FrameAnnotation()] * 2),
    ]


def by_name(videos):
    return {(video.split, video.name): video for video in videos}
