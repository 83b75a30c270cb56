import numpy as np
import pytest

import hotc_modal as hm
from tests.loaders.labels import plain, random_masks, varied
from tests.loaders.trees import Known


@pytest.fixture
def work(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Known().write(tmp_path / "tree/training")
    return tmp_path


def test_a_project_takes_masks_and_gives_back_only_the_reviewed(cli, work):
    first, second, third = plain(random_masks(3)).frames
    reviewed = first._replace(status="edited", reviewer="Kim", time="2026-05-01T10:00:00+00:00")
    frames = [reviewed, second._replace(status="model-labelled", model="sam"), third]
    hm.write_annotations([hm.VideoAnnotations("vis-car1", None, 12, 8, frames, license="mit", credit="Lab")], "source")
    assert "--data" in cli("import", "source", "project.sqlite").error
    assert cli("import", "source", "project.sqlite", "--data", "tree").status == 0
    assert "1 edited, 2 unlabelled" in cli("export", "project.sqlite", "reviewed").out
    (video,) = hm.open_release("reviewed")
    assert video.labelled.tolist() == [True, False, False]
    assert np.array_equal(video.amodal_boxes, Known().boxes)
    assert cli("export", "project.sqlite", "all", "--include-unreviewed").status == 0
    assert list(hm.open_release("all")) == list(hm.read_annotations("source", hm.open_dataset("tree")))
    assert "is a review project" in cli("export", "source", "project.sqlite", "--format", "coco", "--overwrite").error


def test_a_misaligned_video_adds_nothing_to_a_project(cli, work):
    Known("car2", frames=2).write(work / "tree/training")
    hm.write_annotations([plain(random_masks(3), name) for name in ("vis-car1", "vis-car2")], "source")
    assert "has 2 frames" in cli("import", "source", "project.sqlite", "--data", "tree").error
    assert not (work / "project.sqlite").exists()


def test_choosing_videos_and_stating_terms(cli, work):
    hm.write_annotations(varied(), "source")
    terms = ("--annotation-only", "training", "--license", "CC-BY-SA-4.0", "--credit", "Lab")
    assert cli("export", "source", "out", "--split", "training", *terms).status == 0
    (video,) = hm.open_release("out")
    assert (video.annotation_only, video.license, video.credit) == (True, "cc-by-sa-4.0", "A | B <i>; Lab")
    assert "Videos: 1." in cli("export", "source", "one.h5", "--videos", "vis-untouched").out
    assert "Videos: 3." in cli("export", "source", "nir.json", "--sensor", "NIR").out
    for option, value, cause in (
        ("--videos", "typo", "no video 'typo'"),
        ("--split", "typo", "check --split"),
        ("--annotation-only", "typo", "no video is in that split"),
        ("--format", "typo", "unknown format"),
    ):
        assert cause in cli("export", "source", "never", option, value).error
    assert not (work / "never").exists()
