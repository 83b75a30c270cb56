import json
import shutil
from dataclasses import replace

import numpy as np
import pytest
import torch

import hotc_modal as hm
from tracker.expander.baseline import last_full_size
from tracker.expander.crops import Crop, warp
from tracker.expander.head import Config, Head
from tracker.expander.loading import load_expander
from tracker.expander.recordings import Recording
from tracker.sam.loading import load_engine

NAN = [np.nan] * 4


def test_the_default_head_has_the_papers_size():
    with torch.device("meta"):
        assert round(sum(weight.numel() for weight in Head(Config()).parameters()) / 1e6, 1) == 9.4


def test_a_crop_spans_twice_the_box_and_history_is_warped_into_the_latest(engine, predicted):
    def crop_of(left, top, width, height):
        mask = np.zeros((64, 128), bool)
        mask[top : top + height, left : left + width] = True
        places = torch.stack(torch.meshgrid(torch.arange(16) * 8 + 4.0, torch.arange(16) * 4 + 2.0, indexing="xy"))
        return engine.finish(Crop(replace(predicted(mask), activation=places.repeat(16, 1, 1))))[0].float()

    boxes = [(36, 18, 40, 24), (48, 20, 24, 12)]
    earlier, latest = (crop_of(*box) for box in boxes)
    assert latest[0, 0, [0, -1]].tolist() == [37, 83] and latest[1, [0, -1], 0].tolist() == [14.5, 37.5]
    warped = warp(torch.stack([earlier, earlier, latest])[None], torch.tensor([[NAN, *boxes]]))[0]
    assert not warped[0].any() and torch.allclose(warped[1:, -1], torch.tensor(1.0), atol=1e-4)
    torch.testing.assert_close(warped[1, :2], latest[:2], atol=0.1, rtol=0)


@pytest.mark.parametrize(
    ("found", "modal", "target"),
    [
        ([10, 10, 12, 20], [10, 10, 14, 20], [0, 0, 8, 0]),  # Measured from SAM's box.
        ([12, 12, 16, 16], [10, 10, 20, 20], [0, 0, 0, 0]),  # SAM falls short, but nothing is hidden.
        ([10, 10, 22, 20], [10, 10, 14, 20], [0, 0, 0, 0]),  # SAM already overshoots.
        ([60, 10, 12, 20], [16, 10, 14, 20], [0, 0, 0, 0]),  # SAM follows something else.
        (NAN, [10, 10, 14, 20], [0, 0, 0, 0]),
        ([10, 10, 12, 20], NAN, [0, 0, 0, 0]),
    ],
)
def test_a_side_is_a_target_only_where_the_reviewed_mask_falls_short(found, modal, target):
    whole = np.array([[10.0, 10, 20, 20]] * 2)
    recording = Recording((99, 99), whole[0], np.array([found] * 2, float), None, np.array([modal] * 2, float), whole)
    assert recording.targets.tolist() == [[0] * 4, target]


def test_the_simple_rule_restores_a_target_that_slides_behind_a_wall():
    whole = np.array([[10.0 + 5 * frame, 10, 20, 20] for frame in range(8)])
    seen = hm.boxes.clip(whole, 50, 99)
    np.testing.assert_allclose(hm.boxes.expand(seen, last_full_size(seen)), whole)


def test_a_head_refuses_another_resolution_or_model_but_builtin_fits_any(eager_head, tiny_sam, tiny_sam3):
    for other in (load_engine(tiny_sam, resolution=96), load_engine(tiny_sam3)):
        with pytest.raises(hm.ModelError, match=r"trained on .* at 64 px, not .* at (96|112) px"):
            load_expander(eager_head, other)
        assert load_expander("builtin", other).settings()


def test_a_head_follows_its_model_to_another_folder(eager_head, engine, tiny_sam, tmp_path):
    moved = load_engine(shutil.copytree(tiny_sam, tmp_path / "moved"))
    assert load_expander(eager_head, moved).settings() == load_expander(eager_head, engine).settings()


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (lambda stored: stored.update(version=2), "version 2 is newer"),
        (lambda stored: stored["config"].update(sam=None), "which SAM"),
        (lambda stored: stored["config"]["head"].update(width="8"), "not the size of a head"),
        (lambda stored: stored["config"]["head"].update(stride=5), "not the size of a head"),
        (lambda stored: stored["config"]["head"].update(blocks=2), "is missing"),
    ],
)
def test_an_altered_config_is_refused(eager_head, engine, tmp_path, change, message):
    path = shutil.copytree(eager_head, tmp_path / "head") / "config.json"
    change(stored := json.loads(path.read_text()))
    path.write_text(json.dumps(stored))
    with pytest.raises(hm.HotcError, match=message):
        load_expander(path.parent, engine)
