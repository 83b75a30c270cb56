import errno
import json
import os
import shutil
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest

import hotc_modal as hm
from tests.tracker.runs.fake_tracker import Drifter
from tracker.runs.settings import RunOptions
from tracker.runs.tracking import track_into


def snapshot(folder):
    return {path: path.read_bytes() for path in folder.rglob("*") if path.is_file() and path.name != "summary.json"}


def test_a_run_reads_back_as_the_tracks_that_were_made(track, tree, out, names):
    assert track().status == 0
    run = hm.open_run(out)
    assert list(run) == names
    for video in hm.open_dataset(tree):
        made, stored = Drifter(RunOptions()).track(video), run[video.name]
        np.testing.assert_allclose(stored.boxes, made.boxes, atol=1e-3)
        np.testing.assert_array_equal(stored.modal_boxes, made.modal_boxes)
        assert np.isnan(stored.modal_boxes[2]).all()
        np.testing.assert_array_equal(stored.scores, made.scores)
        assert (stored.masks.rles, stored.events) == (made.masks.rles, made.events)
    assert hm.evaluate(out, tree).auc == hm.evaluate(run, tree).auc > 0
    assert hm.evaluate(out, tree).unmatched == ()


def test_notes_are_printed_and_stored_also_when_nothing_is_left_to_do(track, out, names):
    for result in (track(), track()):
        assert "Note: no model was used" in result.out
        assert f"Note on {names[0]}: the gate was off" in result.out
        assert "Note on every video: the video is simulated" in result.out
        assert json.loads((out / "summary.json").read_text())["video_notes"]["the gate was off"] == names[:1]


def test_a_rerun_tracks_only_what_is_missing_and_loads_no_model_for_nothing(track, fake, out, names):
    track("--videos", names[1])
    track()
    assert fake.tracked == [names[1], names[0], names[2]]
    before = snapshot(out)
    assert "3 of them in an earlier run" in track("--batch-size", 2, "--device", "cpu").out
    assert fake.loads == 2
    assert snapshot(out) == before


@pytest.mark.parametrize(
    "option", [("--tracker", "sam"), ("--resolution", 512), ("--causal",), ("--max-frames", 3), ("--model", "a/b")]
)
def test_another_option_is_refused_by_name_before_the_model_loads(track, fake, out, option):
    track()
    before = snapshot(out)
    assert f"this run has {' '.join(map(str, option))};" in track(*option).error
    assert (fake.loads, snapshot(out)) == (1, before)


def test_spelling_out_a_default_is_no_other_setting(track, names):
    track("--videos", names[0])
    assert track("--resolution", 1024).status == 0


def test_a_file_may_move_but_its_settings_may_not_change(track, fake, tmp_path):
    file = tmp_path / "gate.json"
    file.write_text("{}")
    track("--calibration", file)
    assert track("--calibration", shutil.copy(file, tmp_path / "moved.json")).status == 0
    file.write_text("{ }")
    fake.threshold = 0.7
    assert "with gate.threshold 0.5, but this run has gate.threshold 0.7" in track("--calibration", file).error


def test_a_folder_without_results_takes_new_settings(track, fake, out):
    fake.before = lambda video: (_ for _ in ()).throw(KeyboardInterrupt)
    track("--resolution", 64)
    fake.before = lambda video: None
    assert track("--resolution", 128).status == 0
    assert hm.open_run(out).settings["resolution"] == 128


def test_other_settings_are_refused_while_the_first_video_is_still_running(track, fake, tree, out):
    def intrude(video):
        with pytest.raises(hm.HotcError, match="this run has --fast"):
            track_into(out, hm.open_dataset(tree), RunOptions(fast=True))

    fake.before = intrude
    assert track().status == 0


@pytest.mark.parametrize(
    ("change", "reason"),
    [
        (lambda folder, out, name: (folder / "init_rect.txt").write_text("3,4,9,9"), "its initial box has changed"),
        (lambda folder, out, name: shutil.copy(folder / "0001.jpg", folder / "0004.jpg"), "its frames have changed"),
        (lambda folder, out, name: (out / f"{name}.txt").write_text("1,2,3,4\n"), "its files are incomplete"),
        (lambda folder, out, name: (out / "masks" / f"{name}.json").unlink(), "its files are incomplete"),
    ],
)
def test_a_changed_video_is_tracked_again_and_its_old_result_kept(track, fake, out, names, pictures, change, reason):
    track()
    change(pictures[1], out, names[1])
    old = (out / f"{names[1]}.txt").read_bytes()
    result = track()
    assert result.status == 0
    assert f"{names[1]}: {reason}" in result.err
    assert fake.tracked[3:] == [names[1]]
    assert list(hm.open_run(out / "replaced" / "1")) == [names[1]]
    assert (out / "replaced" / "1" / f"{names[1]}.txt").read_bytes() == old


@pytest.mark.parametrize(
    ("damage", "named"),
    [
        (lambda folder: (folder / "0004.jpg").write_text("<html>"), "0004.jpg"),
        (lambda folder: (folder / "0004.jpg").unlink(), "frame 4 is missing"),
        (lambda folder: (folder / "init_rect.txt").write_text("0.1,0.1,0.5,0.5"), "fractions"),
    ],
)
def test_one_bad_video_gets_one_line_and_the_others_finish(track, fake, out, names, pictures, tmp_path, damage, named):
    backup = shutil.copytree(pictures[0], tmp_path / "backup")
    damage(pictures[0])
    result = track()
    assert result.error.startswith(f"error: {names[0]}: ")
    assert named in result.error
    assert list(hm.open_run(out)) == names[1:]
    assert not (out / "submission.csv").exists()
    shutil.copytree(backup, pictures[0], dirs_exist_ok=True)
    assert track().status == 0
    assert [fake.tracked.count(name) for name in names[1:]] == [1, 1]


@pytest.mark.parametrize(
    ("options", "message"),
    [
        (["--box", "1,2,3"], "give x,y,width,height"),
        (["--box", "1,2,9,9"], "choose one with --videos"),
        (["--sensor", "nir", "--box", "300,200,9,9"], "outside the 48x32 frame"),
        (["--videos", "nir-nothing"], "no video is called"),
        (["--videos", ","], "no video was chosen"),
        (["--calibration", "nowhere.json"], "check --calibration"),
        (["--expander", "nowhere"], "check --expander"),
        (["--max-frames", "0"], "--max-frames"),
    ],
)
def test_cheap_errors_come_before_the_model_and_leave_no_folder(track, fake, out, options, message):
    assert message in track(*options).error
    assert fake.loads == 0
    assert not out.exists()


def test_a_folder_that_cannot_be_made_is_found_before_the_model_loads(track, fake, out):
    out.write_text("a file")
    assert str(out) in track().error
    assert fake.loads == 0


def test_a_plain_clip_starts_from_the_box_given(track, out, pictures, tmp_path):
    clip = shutil.copytree(pictures[0], tmp_path / "=ball & mirror", ignore=shutil.ignore_patterns("*.txt", "masks"))
    assert "give --box" in track(source=clip).error
    assert "plain clips have no official IDs" in track("--box", "3 4 10 8", "--max-frames", 4, source=clip).out
    rows = (out / "=ball & mirror.txt").read_text().splitlines()
    assert (rows[0], len(rows)) == ("3,4,10,8", 4)


def test_a_name_in_two_splits_needs_a_split(track, tree):
    shutil.copytree(tree / "validation", tree / "ranking")
    assert "choose a split" in track().error
    assert track("--split", "ranking").status == 0


@pytest.mark.parametrize("title", ["../escaped", "a/b", "x" * 300])
def test_a_title_cannot_leave_the_folder(fake, tree, out, tmp_path, title):
    good, other, _ = hm.open_dataset(tree)
    summary = track_into(out, hm.Dataset([good, replace(other, title=title, sensor=None)], tree), RunOptions())
    assert "cannot be a file name" in summary.failed[title]
    assert [path for path in tmp_path.rglob("*.txt") if tree not in path.parents] == [out / f"{good.name}.txt"]
    assert title not in hm.open_run(out)


def test_files_that_no_run_wrote_are_left_alone(track, out, names):
    out.mkdir()
    for file in (out / "submission.csv", out / f"{names[0]}.txt"):
        file.write_text("mine")
        assert f"{file}: was not written by" in track().error
        assert file.read_text() == "mine"
        file.unlink()


@pytest.mark.parametrize("writes", range(1, 15, 2))
def test_a_full_disk_loses_no_finished_video(track, fake, out, names, monkeypatch, writes):
    allowed = iter(range(writes))

    def sync(descriptor):
        if next(allowed, None) is None:
            raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))

    with monkeypatch.context() as patch:
        patch.setattr(os, "fsync", sync)
        assert "no space left" in track().error
    finished = [name for name, result in hm.open_run(out).items() if len(result.masks) == 6]
    assert finished == [path.stem for path in sorted(out.glob("*.txt"))] == names[: (writes - 1) // 4]
    fake.tracked.clear()
    assert track().status == 0
    assert fake.tracked == names[len(finished) :]


def test_ctrl_c_keeps_finished_videos_and_frees_the_rest(track, fake, out, names):
    def interrupt(video):
        if video.name == names[1]:
            raise KeyboardInterrupt

    fake.before = interrupt
    assert track().status == 130
    assert list(hm.open_run(out)) == names[:1]
    fake.before = lambda video: None
    (out / "masks" / f".partial-{1:032x}.json").write_text("{")
    assert track().status == 0
    assert fake.tracked == names
    assert not list(out.rglob(".partial-*"))


def test_a_version_1_folder_opens_and_a_newer_one_is_refused(out):
    shutil.copytree(Path(__file__).parent / "version1", out)
    run = hm.open_run(out)
    ball = run["vis-ball"]
    assert run.settings == {"resolution": 512}
    assert ball.boxes.tolist() == [[1, 0, 2, 1], [1.5, 0, 2, 1]]
    np.testing.assert_array_equal(ball.modal_boxes, hm.boxes.from_mask(list(ball.masks)))
    assert (ball.scores.tolist(), ball.events) == ([1, 0.25], [{"frame": 1, "kind": "lost"}])
    with pytest.raises(KeyError, match="no finished track"):
        run["vis-bat"]
    (out / "run.json").write_text((out / "run.json").read_text().replace('"version": 1', '"version": 2'))
    with pytest.raises(hm.DataError, match="version 2 is newer"):
        hm.open_run(out)


def test_a_real_tracker_is_loaded_stored_and_resumed(cli, tiny_sam, tree, out, names):
    command = ("track", tree, "--out", out, "--model", tiny_sam, "--device", "cpu", "--max-frames", 3)
    assert cli(*command, "--videos", names[0]).status == 0
    assert "1 of them in an earlier run" in cli(*command, "--batch-size", 2, "--dtype", "float32").out
    direct = hm.load_tracker("hyperdam", tiny_sam, device="cpu").track(hm.open_dataset(tree)[0], max_frames=3)
    stored = hm.open_run(out)[names[0]]
    np.testing.assert_allclose(stored.boxes, direct.boxes, atol=1e-3)
    assert (stored.masks.rles, stored.events) == (direct.masks.rles, direct.events)
