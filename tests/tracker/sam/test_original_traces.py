"""`dam4sam` against frame-by-frame traces of the original tracker."""

import json
import os

import numpy as np
import pytest

import hotc_modal as hm
from hotc_modal import masks
from tracker.sam.branch import Branch
from tracker.sam.loading import OPEN_MODEL, load_engine
from tracker.sam.memory import DamMemory

CLIPS = ("otb_Jogging1", "davis_libby", "otb_Basketball")
IS_LONG = bool(os.environ.get("HOTC_MODAL_LONG_TESTS"))


def read_trace(real_data, clip):
    return json.loads((real_data / "dam4sam" / f"{clip}.json").read_text())


def assert_attends_as_traced(memory, row):
    selection, time = memory.select(row["frame"]), row["frame"]
    assert sorted(selection.frames) == sorted((slot["frame"], slot["tpos_index"]) for slot in row["memory"])
    assert dict(selection.pointers) == {past: (time - past) / row["pointer_divisor"] for past in row["pointer_frames"]}


@pytest.mark.parametrize("clip", CLIPS)
def test_memory_selects_the_traced_frames_and_pointers(real_data, clip):
    memory = DamMemory()
    memory.add(0, None, is_anchor=True)
    for row in read_trace(real_data, clip)["frames"][1:]:
        assert_attends_as_traced(memory, row)
        if row["lowres_area"]:
            memory.add(row["frame"], None, row["drm_update"])


@pytest.mark.parametrize("clip", CLIPS if IS_LONG else CLIPS[:1])
def test_real_weights_follow_the_trace(real_data, clip):
    """Whole traces take minutes on a CPU, so by default this stops at the first DRM update."""
    trace, video = read_trace(real_data, clip), hm.open_dataset(real_data / "clips")[clip]
    names = sorted(path.name for path in (real_data / "clips" / clip / "img").iterdir())
    engine, branch, agreement = load_engine(OPEN_MODEL, device="cpu"), Branch(), []
    for row in trace["frames"][: None if IS_LONG else 5]:
        features = engine.encode(video.false_color(names.index(row["file"])))
        if row["frame"]:
            assert_attends_as_traced(branch.memory, row)
            prediction = engine.finish(branch.step(features))
            assert (branch.memory.anchors[-1] == row["frame"]) == row["drm_update"]
        else:
            prediction = engine.finish(branch.segment_box(features, np.array(trace["init_box"]), engine.model.family))
            engine.finish(branch.commit(features, prediction))
        agreement.append(masks.iou(prediction.mask, masks.decode(row["mask"])))
    print(
        f"{clip}: mask IoU mean {np.mean(agreement):.5f}, least {min(agreement):.5f}, anchors {branch.memory.anchors}"
    )
    assert np.mean(agreement) >= 0.98
