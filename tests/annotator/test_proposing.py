import os
import shutil
import subprocess
import sys
import time
from dataclasses import replace

import pytest

import hotc_modal as hm
from annotator.exchange import add_to_project
from annotator.project import Project
from loaders.formats.imagery import annotations_of
from loaders.release.annotations import FrameAnnotation
from tests.annotator.projects import read_project


@pytest.fixture
def propose(cli, review_tree, tiny_sam, tmp_path):
    return lambda *options, root=review_tree, project=tmp_path / "p.hotc": cli(
        "propose", root, "--project", project, "--model", tiny_sam, *options
    )


def proposed(path):
    return {video.name: [frame.mask for frame in video.frames] for video in read_project(path, True)}


def test_proposals_are_the_trackers_masks_and_scores_and_leave_as_model_labelled(
    propose, review_data, tiny_sam, tmp_path
):
    assert propose().status == 0
    track = hm.load_tracker("dam4sam", tiny_sam).track(review_data[0])
    video = next(read_project(tmp_path / "p.hotc", include_unreviewed=True))
    assert [frame.mask for frame in video.frames] == [rle["counts"] for rle in track.masks.rles]
    assert {(frame.status, frame.model) for frame in video.frames} == {("model-labelled", tiny_sam.name)}
    with Project(tmp_path / "p.hotc").read(f"training/{video.name}") as ledger:
        assert [row["score"] for row in ledger.outline()] == pytest.approx(track.scores)


def test_running_again_does_only_what_is_left(propose, review_data):
    propose("--videos", review_data[0].name)
    assert "2 of 2 videos have proposals; 1 had them already" in propose().out
    assert propose("--model", "/no/such/model").status == 0


def test_replace_spares_reviewed_frames(propose, project, tab):
    tab.paint(2)
    before = tab.masks
    propose(project=project.path)
    assert tab.masks == before
    propose("--replace", project=project.path)
    assert [frame for frame, mask in tab.masks.items() if mask == before[frame]] == [2]


def test_a_damaged_video_is_reported_and_the_others_are_done(propose, review_tree, tmp_path):
    root = shutil.copytree(review_tree, tmp_path / "copy")
    damaged = sorted(root.rglob("*.jpg"))[3]
    damaged.write_bytes(b"no picture")
    assert damaged.name in propose(root=root).error
    assert len(proposed(tmp_path / "p.hotc")) == 1
    shutil.copy(review_tree / damaged.relative_to(root), damaged)
    assert propose(root=root).status == 0
    assert sorted(path.name for path in tmp_path.iterdir()) == ["copy", "p.hotc"]


def test_two_processes_fill_one_project_as_one_would(propose, review_tree, tiny_sam, tmp_path):
    command = [sys.executable, "-m", "hotc_modal", "propose", review_tree, "--model", tiny_sam]
    place = {"RANK": "1", "WORLD_SIZE": "2"}
    with subprocess.Popen([*command, "--project", tmp_path / "shared.hotc"], env=os.environ | place) as worker:
        propose(project=tmp_path / "alone.hotc")
        while worker.poll() is None and not list(tmp_path.glob(".shared.hotc.claims/*.lock")):
            time.sleep(0.05)
        assert propose(project=tmp_path / "shared.hotc").status == 0
    assert worker.returncode == 0
    assert not list(tmp_path.glob(".*"))
    assert proposed(tmp_path / "shared.hotc") == proposed(tmp_path / "alone.hotc")
    with Project(tmp_path / "shared.hotc").read(f"training/{hm.open_dataset(review_tree)[0].name}") as ledger:
        assert len(ledger.history(0)) == 1


def test_frames_that_an_import_left_unlabelled_are_proposed(propose, review_data, tmp_path):
    whole = annotations_of(review_data[0])
    part = replace(whole, frames=[*whole.frames[:2], *[FrameAnnotation()] * 6])
    add_to_project(tmp_path / "p.hotc", [part], review_data)
    assert propose("--videos", whole.name).status == 0
    found = proposed(tmp_path / "p.hotc")[whole.name]
    assert found[:2] == [frame.mask for frame in whole.frames[:2]] and None not in found


def test_finding_that_all_is_done_does_not_wait_for_a_writer(propose, project, tab, monkeypatch):
    monkeypatch.setattr("annotator.project.BUSY_SECONDS", 0.05)
    with project.write(tab.key):
        assert "2 had them already" in propose(project=project.path).out
