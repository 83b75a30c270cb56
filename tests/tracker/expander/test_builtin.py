import cv2
import numpy as np
import pytest

import hotc_modal as hm
from tracker.expander.loading import BUILTIN_FOLDER, load_expander, read_head


@pytest.fixture(scope="module")
def expand(engine, predicted):
    builtin = load_expander("builtin", engine)

    def run(masks):
        expansion = builtin.follow()
        offsets = [engine.finish(expansion.offsets(predicted(mask))) for mask in masks]
        return hm.boxes.expand(hm.boxes.from_mask(masks), offsets)

    return run


def test_it_is_under_two_megabytes():
    assert sum(path.stat().st_size for path in BUILTIN_FOLDER.iterdir()) < 2e6


def test_it_recovers_partly_hidden_targets_and_spares_the_rest(expand):
    scenes = [hm.Scene(index, 50, seed=7, scenes="occlusion", size=(256, 160)) for index in range(6)]
    expanded = np.concatenate([expand([scene.mask(frame) for frame in range(50)]) for scene in scenes])
    modal, amodal = np.concatenate([(scene.modal_boxes, scene.amodal_boxes) for scene in scenes], 1)
    seen, gain = hm.boxes.visibility(modal, amodal), hm.boxes.iou(expanded, amodal) - hm.boxes.iou(modal, amodal)
    assert gain[(seen > 0) & (seen < 0.9)].mean() > 0.1
    assert gain[seen == 1].mean() > -0.002


@pytest.mark.parametrize(
    "ellipse",
    [
        lambda time: ((100, 80), (80 - 55 * time, 50 - 35 * time), 0),
        lambda time: ((100, 80), (80, 30), 180 * time),
        lambda time: ((100 + 115 * time, 80), (60, 40), 0),
    ],
    ids=["shrinks", "spins", "leaves the frame"],
)
def test_it_leaves_alone_a_target_that(expand, ellipse):
    masks = [cv2.ellipse(np.zeros((160, 200), np.uint8), ellipse(t), 1, -1) > 0 for t in np.linspace(0, 1, 60)]
    assert hm.boxes.iou(hm.boxes.clip(expand(masks), 200, 160), hm.boxes.from_mask(masks)).mean() > 0.995


def test_its_command_builds_a_head_of_its_size(cli, tmp_path):
    assert cli("train", "builtin-expander", "--out", tmp_path, "--sequences", 10, "--steps", 2).status == 0
    assert read_head(tmp_path)[0].config == read_head("builtin")[0].config
