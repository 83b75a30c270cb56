import json

import numpy as np
import pytest

import hotc_modal as hm
from hotc_modal.box_files import read_boxes, write_boxes
from tracker.hyperdam.calibration import read_offsets

VERSION_1 = {"format": "hotc-modal calibration", "version": 1, "apply": True, "offsets": [1.0, 1.0, 0.0, -0.5]}


def tree(folder, drawing):
    hm.simulate(folder, videos=6, frames=6, size=(128, 96), scenes="clear")
    for index, path in enumerate(sorted(folder.rglob("groundtruth_rect.txt"))):
        write_boxes(path, hm.boxes.expand(read_boxes(path), drawing(index)))
    return folder


def test_a_habit_of_drawing_is_found_and_applied(cli, tmp_path, tiny_sam):
    root, file = tree(tmp_path / "sim", lambda index: [1, 1, 0, -1]), tmp_path / "offsets.json"
    outcome = cli("calibrate", root, "--out", file)
    assert "6 simulated videos: left +1, top +1, right +0, bottom -1" in outcome.out and read_offsets(file) == (
        1,
        1,
        0,
        -1,
    )
    video = hm.open_dataset(root)[0]
    track = hm.load_tracker("dam4sam", tiny_sam, calibration=file).track(video)
    assert np.array_equal(
        track.boxes[1:], hm.boxes.clip(hm.boxes.expand(track.modal_boxes[1:], [1, 1, 0, -1]), 128, 96)
    )
    assert np.array_equal(track.boxes[0], video.init_box)


def test_an_offset_that_does_not_carry_over_to_other_families_changes_nothing(cli, tmp_path):
    root, file = tree(tmp_path / "sim", lambda index: [2 * (index < 4)] * 4), tmp_path / "offsets.json"
    assert "no clear gain" in cli("calibrate", root, "--out", file).out
    assert json.loads(file.read_text())["offsets"] == [2] * 4 and read_offsets(file) == ()


def test_another_file_is_never_overwritten(cli, tmp_path):
    (file := tmp_path / "notes.json").write_text("{}")
    assert "not a hotc-modal calibration file" in cli("calibrate", tmp_path, "--out", file).error
    assert file.read_text() == "{}"


def test_version_1_opens_and_newer_or_damaged_files_are_refused(tmp_path):
    (file := tmp_path / "offsets.json").write_text(json.dumps(VERSION_1))
    assert read_offsets(file) == (1, 1, 0, -0.5)
    for change, message in [
        ({"version": 2}, "newer"),
        ({"offsets": [1, 2, 3]}, "four"),
        ({"offsets": ["1"] * 4}, "four"),
    ]:
        file.write_text(json.dumps(VERSION_1 | change))
        with pytest.raises(hm.DataError, match=message):
            read_offsets(file)
