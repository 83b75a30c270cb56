"""`sam` against transformers' own video predictor, on identical input tensors."""

import os

import numpy as np
import pytest
import torch
import transformers

import hotc_modal as hm
from hotc_modal import boxes, masks
from tracker.sam.branch import Branch
from tracker.sam.loading import OPEN_MODEL, load_engine, load_network
from tracker.sam.model import SAM2
from tracker.sam.operations import to_pixels


@torch.inference_mode()
def stock_logits(engine, pictures, box):
    model = engine.model
    network = load_network(model.name, model.resolution)
    kind = (
        transformers.Sam2VideoInferenceSession
        if model.family is SAM2
        else transformers.Sam3TrackerVideoInferenceSession
    )
    height, width = pictures[0].shape[:2]
    video = torch.cat([to_pixels(model, picture) for picture in pictures]).contiguous()
    session = kind(video, height, width, dtype=torch.float32)
    corners = torch.tensor(boxes.corners(box).reshape(1, 1, 2, 2) / [width, height] * model.resolution).float()
    prompt = {"point_coords": corners, "point_labels": torch.tensor([[[2, 3]]])}
    session.add_point_inputs(session.obj_id_to_idx(1), 0, prompt)
    session.obj_with_new_inputs = [1]
    return [output.pred_masks[0, 0] for output in network.propagate_in_video_iterator(session, start_frame_idx=0)]


def our_logits(engine, pictures, box):
    branch, features = Branch(distractor_aware=False), engine.encode(pictures[0])
    predictions = [engine.finish(branch.segment_box(features, box, engine.model.family))]
    engine.finish(branch.commit(features, predictions[0]))
    predictions += [engine.finish(branch.step(engine.encode(picture))) for picture in pictures[1:]]
    return [prediction.logits[prediction.choice] for prediction in predictions]


@pytest.mark.parametrize(("model", "resolution"), [("tiny_sam", 96), ("tiny_sam3", None), ("tiny_sam3", 84)])
def test_logits_match_under_random_weights(model, resolution, request):
    engine = load_engine(request.getfixturevalue(model), resolution=resolution, device="cpu")
    scene = hm.Scene(0, 20, 1, size=(96, 64))
    pictures, box = [scene.render(index).false_color for index in range(20)], scene.amodal_boxes[0]
    ours, stock = (torch.stack(run(engine, pictures, box)) for run in (our_logits, stock_logits))
    assert stock.std() > 0.05 and stock.min() > -100
    torch.testing.assert_close(ours, stock, atol=2e-3 * float(stock.std()), rtol=0)


def test_masks_match_under_real_weights(real_data):
    resolution = 1024 if os.environ.get("HOTC_MODAL_LONG_TESTS") else 256
    tracker = hm.load_tracker("sam", OPEN_MODEL, resolution=resolution, device="cpu")
    video = hm.open_dataset(real_data / "clips")["davis_libby"]
    track = tracker.track(video, max_frames=20)
    stock = torch.stack(stock_logits(tracker.engine, [video.false_color(index) for index in range(20)], video.init_box))
    stock_masks = torch.nn.functional.interpolate(stock[None], (video.height, video.width), mode="bilinear")[0] > 0
    agreement = np.mean([masks.iou(*pair) for pair in zip(track.masks, stock_masks.numpy(), strict=True)])
    print(f"mean mask IoU with the stock predictor at {resolution} px: {agreement:.5f}")
    assert agreement >= 0.99
    assert masks.iou(track.masks[5], video.mask(5)) > 0.6


def test_each_family_gets_its_own_normalisation(tiny_sam, tiny_sam3):
    white = np.full((8, 8, 3), 255, np.uint8)
    sam2, sam3 = (load_engine(folder, device="cpu").model for folder in (tiny_sam, tiny_sam3))
    assert to_pixels(sam3, white).flatten().tolist() == pytest.approx([1.0] * 3 * 112**2)
    assert to_pixels(sam3, 0 * white).max() == pytest.approx(-1)
    assert to_pixels(sam2, white)[0, :, 0, 0].tolist() == pytest.approx([2.2489, 2.4286, 2.64], abs=1e-3)
