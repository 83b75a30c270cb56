import csv
import shutil

import numpy as np
import pytest

import hotc_modal as hm


@pytest.fixture
def sample(tree):
    return tree / "sample_submisson.csv"


def rows(path):
    return list(csv.reader(path.read_text().splitlines()))


def ids(path):
    return [row[0] for row in rows(path)]


def test_rows_are_integers_inside_the_frame_in_the_samples_order(track, tree, out, sample):
    header, *lines = sample.read_text().splitlines()
    sample.write_text("\n".join([header, *reversed(lines)]))
    assert f"18 rows, checked against {sample}" in track().out
    assert ids(out / "submission.csv") == ids(sample)
    found = {row[0]: [int(cell) for cell in row[1:]] for row in rows(out / "submission.csv")[1:]}
    values = np.array(list(found.values()))
    assert (values[:, :2] >= 0).all() and (values[:, 2:] >= 1).all()
    assert (hm.boxes.corners(values)[:, 2:] <= [48, 32]).all()
    for video in hm.open_dataset(tree):
        assert found[f"{video.name}_1"] == video.init_box.tolist()
        assert hm.open_run(out).boxes(video.name)[-1, 0] > 48  # So the rows did need moving.


@pytest.mark.parametrize("content", [None, "ID,x,y,width,height\nvis-other_1,0,0,0,0\n"])
def test_without_a_sample_for_this_split_rows_are_sorted_by_name(track, out, sample, names, content):
    sample.write_text(content) if content else sample.unlink()
    assert "sorted by name" in track().out
    assert ids(out / "submission.csv")[1:] == [f"{name}_{n}" for name in names for n in range(1, 7)]


@pytest.mark.parametrize("options", [("--max-frames", 5), ("--sensor", "nir")])
def test_part_of_a_split_gives_a_reason_instead(track, out, sample, options):
    sample.unlink()
    result = track(*options)
    assert result.status == 0
    assert "of the split's 3 videos are not tracked whole" in result.out
    assert not (out / "submission.csv").exists()


def test_one_sensors_folder_is_not_a_split(track, tree, out, sample):
    assert "lists videos that the source lacks" in track(source=tree / "validation" / "HSI-NIR").out
    sample.unlink()
    assert "only part of a split" in track(source=tree / "validation" / "HSI-NIR").out
    assert not (out / "submission.csv").exists()


def test_two_splits_give_no_submission(track, tree):
    hm.simulate(tree, 1, 3, size=(48, 32))
    assert "training and validation; choose one --split" in track().out


def test_a_split_tracked_in_parts_is_submitted_once_it_is_whole(track, out, names):
    for name in names:
        assert not (out / "submission.csv").exists()
        track("--videos", name)
    assert len(rows(out / "submission.csv")) == 19


@pytest.mark.parametrize(
    ("edit", "reason"),
    [
        (lambda lines: lines[:-1], "has 5 rows for"),
        (lambda lines: [*lines, "vis-extra_1,0,0,0,0"], "the source lacks: vis-extra"),
        (lambda lines: [*lines[:-1], lines[-2]], "does not number"),
        (lambda lines: ["<html>"], "has no header"),
    ],
)
def test_a_sample_that_disagrees_withdraws_the_submission(track, out, sample, edit, reason):
    track()
    sample.write_text("\n".join(edit(sample.read_text().splitlines())))
    assert reason in track().out
    assert not (out / "submission.csv").exists()


def test_a_changed_video_that_was_not_chosen_withdraws_the_submission(track, out, names, pictures):
    track()
    shutil.copy(pictures[2] / "0001.jpg", pictures[2] / "0002.jpg")
    assert f"not tracked whole: {names[2]}" in track("--videos", names[0]).out
    assert not (out / "submission.csv").exists()


def test_an_interrupted_update_leaves_no_stale_result(track, fake, out, names, pictures):
    track()
    (pictures[0] / "init_rect.txt").write_text("3,4,9,9")
    fake.before = lambda video: (_ for _ in ()).throw(KeyboardInterrupt)
    track()
    assert not any((out / file).exists() for file in ("submission.csv", "summary.json", f"{names[0]}.txt"))
