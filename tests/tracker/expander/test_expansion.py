import numpy as np
import pytest
import torch
from hypothesis import given, settings
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays

import hotc_modal as hm
from tracker.expander.cache import Cache
from tracker.expander.expansion import Expand, HeadExpander, gate
from tracker.expander.head import Config, Head
from tracker.expander.loading import load_expander
from tracker.expander.validation import proposals
from tracker.hyperdam.settings import TRACKERS
from tracker.hyperdam.tracking import SamTracker
from tracker.sam.engine import Engine

# Repeating pixels gives specks, slivers, blobs and frames wider than a template.
CLIPS = st.builds(
    lambda clip, down, across: clip.repeat(down, 1).repeat(across, 2),
    arrays(bool, st.tuples(st.integers(2, 8), st.integers(1, 9), st.integers(1, 9))),
    st.sampled_from([1, 3, 40]),
    st.sampled_from([1, 3, 40]),
)


@pytest.fixture(scope="module", params=["builtin", "features"])
def expander(request, engine, eager_head):
    return load_expander("builtin" if request.param == "builtin" else eager_head, engine)


def follow(engine, expander, predictions):
    expansion = expander.follow()
    return np.array([engine.finish(expansion.offsets(each)) for each in predictions])


@settings(max_examples=40)
@given(clip=CLIPS)
def test_offsets_are_finite_never_negative_and_zero_without_a_mask(engine, expander, predicted, clip):
    offsets = follow(engine, expander, map(predicted, clip))
    assert np.isfinite(offsets).all() and (offsets >= 0).all()
    assert not offsets[0].any() and not offsets[~clip.any((1, 2))].any()


@settings(max_examples=15)
@given(clip=CLIPS, kept=st.integers(1, 7))
def test_later_frames_change_no_earlier_offset(engine, expander, predicted, clip, kept):
    other = np.concatenate([clip[:kept], ~clip[kept:]])
    first, second = (follow(engine, expander, map(predicted, each)) for each in (clip, other))
    np.testing.assert_array_equal(first[:kept], second[:kept])


@settings(max_examples=15)
@given(clip=CLIPS)
def test_a_prediction_is_left_as_memory_will_read_it(engine, expander, predicted, clip):
    used = [predicted(mask.copy()) for mask in clip]
    follow(engine, expander, used)
    for after, before in zip(used, map(predicted, clip), strict=True):
        for name in ("masks", "box", "logits", "pointers", "activation"):
            np.testing.assert_array_equal(getattr(after, name), getattr(before, name))


def test_a_head_changes_boxes_and_nothing_that_memory_shapes(engine, eager_head, tree):
    video = hm.open_dataset(tree)[0]
    plain, expanded = (
        SamTracker("hyperdam", engine, TRACKERS["hyperdam"].causal(), head).track(video)
        for head in (None, load_expander(eager_head, engine))
    )
    assert (expanded.boxes != plain.boxes).any()
    np.testing.assert_array_equal(list(expanded.masks), list(plain.masks))
    np.testing.assert_array_equal(expanded.scores, plain.scores)


def test_an_untrained_head_changes_nothing(engine, predicted):
    scene = hm.Scene(0, 20, scenes="occlusion", size=(96, 64))
    untrained = HeadExpander(Head(Config(blocks=1, width=8, stride=4)), {}, engine.model)
    assert not follow(engine, untrained, (predicted(scene.mask(frame)) for frame in range(20))).any()


def test_the_cache_gives_the_boxes_that_tracking_does(engine, eager_head, tree, tmp_path):
    video, expander, cache = hm.open_dataset(tree)[1], load_expander(eager_head, engine), Cache(tmp_path, engine)
    cache.fill([video])
    (recording,) = cache.recordings([video])
    offsets = gate(*proposals(expander.head, recording), recording.found, expander.threshold)
    tracked = SamTracker("dam4sam", engine, TRACKERS["dam4sam"], expander).track(video)
    assert offsets.any()
    np.testing.assert_allclose(recording.outputs(offsets), tracked.boxes, atol=1e-2)


def test_videos_share_the_heads_batches(engine, expander, predicted):
    sizes = []

    class Counting(Engine):
        def serve(self, batch):
            sizes.extend([len(batch)] * isinstance(batch[0], Expand))
            return super().serve(batch)

    def program(scene):
        expansion, rows = expander.follow(), []
        for frame in range(len(scene)):
            rows.append((yield from expansion.offsets(predicted(scene.mask(frame)))))
        return rows

    scenes = [hm.Scene(index, 12, scenes="occlusion", size=(96, 64)) for index in range(3)]
    together = dict(Counting(engine.model, 3).run((scene, program(scene)) for scene in scenes))
    assert sizes == [3] * 11
    for scene in scenes:
        np.testing.assert_allclose(together[scene], engine.finish(program(scene)), rtol=1e-3, atol=1e-3)


@pytest.mark.skipif(not torch.cuda.is_available(), reason="needs CUDA")
def test_a_head_runs_on_cuda(tiny_sam, eager_head, tree):
    tracker = hm.load_tracker("dam4sam", tiny_sam, device="cuda", expander=eager_head)
    assert np.isfinite(tracker.track(hm.open_dataset(tree)[0]).boxes).all()
