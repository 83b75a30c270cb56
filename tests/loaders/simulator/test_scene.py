import numpy as np
import pytest

import hotc_modal as hm
from hotc_modal.names import title_family
from hotc_modal.spectra import similarity
from loaders.simulator.actors import Actor
from loaders.simulator.kinds import KINDS
from loaders.simulator.occlusion import HIDDEN_BELOW, LONGEST_HIDING
from loaders.simulator.optics import optics_of

SIZE = (192, 128)


def scenes(kind, count=4, frames=40):
    return [hm.Scene(index, frames, seed=7, scenes=kind, size=SIZE) for index in range(count)]


def test_each_sensor_renders_its_real_cube_with_about_ten_bits():
    for index, shape in enumerate([(256, 512, 16), (216, 409, 25), (272, 512, 15)]):
        frame = hm.Scene(index, frames=2).render(1)
        assert (frame.cube.shape, frame.cube.dtype) == (shape, np.uint16)
        assert (frame.false_color.shape, frame.false_color.dtype) == ((*shape[:2], 3), np.uint8)
        assert 255 < frame.cube.max() <= 1023


@pytest.mark.parametrize("kind", KINDS)
def test_the_target_starts_in_full_view_moves_smoothly_and_is_never_hidden_for_long(kind):
    for scene in scenes(kind):
        assert np.array_equal(scene.mask(0), scene.amodal_mask(0))
        assert hm.boxes.iou(scene.amodal_boxes[1:], scene.amodal_boxes[:-1]).min() > 0.3
        hidden = "".join("x" if share < HIDDEN_BELOW else " " for share in scene.visibility)
        assert "x" * (LONGEST_HIDING + 1) not in hidden and hidden[-1] == " "


def test_boxes_and_visibility_are_those_of_the_masks():
    for scene in scenes("passing"):
        modal = np.array([scene.mask(frame) for frame in range(len(scene))])
        whole = np.array([scene.amodal_mask(frame) for frame in range(len(scene))])
        assert not (modal & ~whole).any()
        np.testing.assert_array_equal(scene.modal_boxes, hm.boxes.from_mask(modal))
        np.testing.assert_array_equal(scene.amodal_boxes, hm.boxes.from_mask(whole))
        np.testing.assert_allclose(scene.visibility, modal.sum((1, 2)) / whole.sum((1, 2)))
        assert scene.visibility.min() == 0 and "OCC" in scene.attributes


def test_the_mask_is_where_the_targets_pixels_are():
    for scene in scenes("occlusion", 3):
        frame = int(scene.visibility.argmin())
        target = scene._look.materials[scene._actors.index(scene._target)]
        target[:] = 0
        dark = scene.render(frame).cube.mean(-1)
        target[:] = 0.6
        change = scene.render(frame).cube.mean(-1) - dark
        assert scene.visibility[frame] < 0.8
        assert hm.masks.iou(change > 0.4 * np.median(change[scene.mask(frame)]), scene.mask(frame)) > 0.8


def test_occluders_cut_every_side_of_the_box():
    offsets = np.concatenate([hm.boxes.side_offsets(s.modal_boxes, s.amodal_boxes) for s in scenes("occlusion", 12)])
    assert ((offsets > 3).mean(0) > 0.02).all()


def test_a_long_video_keeps_having_occlusions():
    scene = hm.Scene(frames=300, scenes="occlusion", size=SIZE)
    assert (scene.visibility.reshape(3, 100).min(1) < 0.8).all()


@pytest.mark.parametrize("sensor", hm.Sensor)
def test_a_metamer_has_the_same_false_colour_and_another_spectrum(sensor):
    optics, rng = optics_of(sensor), np.random.default_rng(0)
    material = optics.material(rng, 0.3, 0.5)
    metamer = optics.metamer(rng, material, 0.2)
    np.testing.assert_allclose(metamer @ optics.to_colour, material @ optics.to_colour)
    assert np.sqrt(np.mean((metamer / material - 1) ** 2)) == pytest.approx(0.2)


def test_spectra_tell_lookalikes_from_the_target_but_not_twins():
    def compare(kind):
        found = []
        for scene in scenes(kind, 6):
            frame, masks = scene.render(0), (scene.mask(0), scene.lookalike_masks(0)[0])
            if masks[1].sum() > 0.7 * masks[0].sum():
                colours = [frame.false_color[mask].mean(0) for mask in masks]
                spectra = [frame.cube[mask].mean(0) for mask in masks]
                found.append((np.abs(colours[0] - colours[1]).max(), similarity(*spectra)))
        return np.median(found, axis=0)

    (colour_gap, lookalike), (_, twin) = compare("crossing"), compare("twin")
    assert colour_gap < 8 and lookalike < 0.97 and twin > 0.995


def test_lookalikes_reach_the_target():
    for scene in scenes("crossing") + scenes("crowd"):
        doubles = hm.boxes.from_mask([scene.lookalike_masks(frame)[0] for frame in range(len(scene))])
        assert hm.boxes.iou(doubles, scene.amodal_boxes).max() > 0.1


def test_exposure_changes_brightness_and_light_changes_the_spectrum():
    def change(scene):
        first, later = (scene.render(frame).cube.mean((0, 1)) for frame in (0, 18))
        return abs(np.log(later.sum() / first.sum())), similarity(later, first)

    brightness, sameness = np.median([change(scene) for scene in scenes("exposure", 3)], axis=0)
    assert brightness > 0.4 and sameness > 0.99
    assert np.median([change(scene)[1] for scene in scenes("light", 3)]) < 0.92


def test_a_dim_scene_has_low_signal_and_vis_has_hot_pixels_that_stay_put():
    scene = hm.Scene(scenes="dim", sensors="vis", size=SIZE)
    first, second = scene.render(0).cube, scene.render(30).cube
    assert np.percentile(first, 99.9) < 45
    assert (first == 1023).any() and np.array_equal(first == 1023, second == 1023)


def test_only_a_moving_camera_moves_the_scenery():
    changes = {False: [], True: []}
    for scene in scenes("clear", 8):
        first, later = (scene.render(frame).cube.mean(-1) for frame in (0, 30))
        changes[scene.moving_camera].append(np.median(np.abs(later / later.mean() - first / first.mean())))
    assert 0 < max(changes[False]) < 0.03 < min(changes[True])


def test_small_targets_are_small():
    areas = [hm.boxes.area(hm.Scene(index, 5, scenes="small").amodal_boxes[0]) for index in range(6)]
    assert np.median(areas) < 25**2


def test_frames_depend_on_the_seed_and_the_split_but_not_on_the_order_of_rendering():
    def cube(before=(), **settings):
        scene = hm.Scene(frames=4, size=(48, 32), **settings)
        for frame in before:
            scene.render(frame)
        return scene.render(2).cube

    assert np.array_equal(cube(), cube(before=(3, 0, 2)))
    assert not np.array_equal(cube(), cube(seed=1))
    assert not np.array_equal(cube(), cube(split="validation"))


def test_titles_fall_in_many_families_and_every_kind_meets_every_sensor():
    series = [hm.Scene(index, 1, size=(16, 16)) for index in range(20)]
    assert all(scene.title.startswith("sim_") for scene in series)
    assert len({title_family(scene.title) for scene in series}) >= 14
    misleading = [hm.Scene(index, 1, scenes="misleading", size=(16, 16)) for index in range(9)]
    assert len({(scene.kind, scene.sensor) for scene in misleading}) == 9


@pytest.mark.parametrize("size", [(16, 16), (17, 200), (200, 16)])
def test_tiny_and_odd_sizes_work(size):
    for index in range(7):
        scene = hm.Scene(index, 3, size=size)
        assert scene.render(2).cube.shape[:2] == size[::-1]
        assert scene.mask(0).any() and hm.boxes.present(scene.amodal_boxes).all()


def test_skipping_actors_far_from_the_frame_changes_no_pixel(monkeypatch):
    def pixels():
        scene = hm.Scene(0, frames=300, size=(32, 32))
        return scene._may_show.mean(), [scene.render(frame).cube for frame in range(0, 300, 7)]

    share, skipping = pixels()
    monkeypatch.setattr(Actor, "may_show", lambda actor, size: np.ones(len(actor.centre), bool))
    assert share < 0.9 and np.array_equal(skipping, pixels()[1])
