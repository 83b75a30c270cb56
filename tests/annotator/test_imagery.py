"""Which imagery a project's masks are joined to, and how its files are read."""

import shutil
import sqlite3
from contextlib import closing
from pathlib import Path

import numpy as np
import pytest

import hotc_modal as hm
from annotator.imagery import open_imagery
from annotator.project import Project
from tests.loaders.trees import Known, encoded, write

PROJECT = Path("p.hotc")
RAW = ("--sensor", "vis", "--mosaic-offset", "1,2")


@pytest.fixture(autouse=True)
def work(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def write_raw(title, masks=True):
    """Write mosaics that give cubes of one size at the offsets 0,0 and 1,2, so that no size tells the two apart."""
    known = Known(title)
    mosaics = {f"{n + 1:04d}.png": encoded(np.pad(raw, ((1, 0), (2, 0)))) for n, raw in enumerate(known.raw)}
    write(Path("raw", title), mosaics | known.truth() | (known.masks() if masks else {}))
    return known


def write_tree(root, title):
    known = Known(title)
    known.write(Path(root, "training"), beside=known.truth() | known.masks())
    return known


@pytest.mark.parametrize("root", ["raw", "moved"])
@pytest.mark.parametrize("options", [(None, None), ("vis", None), ("vis", "1,2")])
def test_options_that_are_left_out_come_from_the_project(cli, root, options):
    known = write_raw("car1")
    assert cli("import", "raw", PROJECT, *RAW).status == 0
    Path("raw").rename(root)
    (video,) = open_imagery(Path(root), PROJECT, *options)
    assert video.name == known.name
    assert np.array_equal(video.cube(1), known.cube(1))


def test_propose_and_export_read_mosaics_as_the_first_run_did(cli, tiny_sam):
    write_raw("car1", masks=False)
    second = write_raw("car2", masks=False)
    propose = ("propose", "raw", "--project", PROJECT, "--model", tiny_sam)
    assert cli(*propose, *RAW, "--videos", "vis-car1").status == 0
    assert "2 of 2 videos have proposals; 1 had them already" in cli(*propose).out
    assert cli("export", PROJECT, "out", "--include-unreviewed").status == 0
    video = hm.open_dataset("raw", annotations="out", sensor="vis", mosaic_offset=(1, 2))[second.name]
    assert video.labelled.all()


@pytest.mark.parametrize("options", [("--sensor", "nir"), ("--sensor", "vis", "--mosaic-offset", "0,0")])
def test_options_that_contradict_the_project_are_refused(cli, options):
    write_raw("car1")
    cli("import", "raw", PROJECT, *RAW)
    commands = [("propose", "raw", "--project", PROJECT), ("import", "raw", PROJECT)]
    for command in (*commands, ("export", PROJECT, "out", "--data", "raw")):
        assert "made with --sensor vis and --mosaic-offset 1,2" in cli(*command, *options).error


def test_options_are_free_until_a_video_has_masks():
    write_raw("car1")
    project = Project(PROJECT, create=True)
    for offset in ("0,0", "5,5", "1,2"):
        data = open_imagery(Path("raw"), PROJECT, "vis", offset)
        project.enrol(data[0], data.root)
    assert project.videos()["vis-car1"]["width"] == 12
    assert open_imagery(Path("raw"), PROJECT, None, None).names == ["car1"]


def test_a_project_that_does_not_state_its_offsets_takes_the_one_given(cli):
    write_raw("car1")
    cli("import", "raw", PROJECT, *RAW)
    with closing(sqlite3.connect(PROJECT)) as database:
        database.execute("UPDATE videos SET reading = NULL")
        database.commit()
    assert open_imagery(Path("raw"), PROJECT, None, None).names == ["vis-car1"]
    assert cli("export", PROJECT, "out", "--include-unreviewed", *RAW).status == 0
    assert cli("import", "raw", PROJECT, *RAW).status == 0


def test_a_clip_is_not_taken_for_the_mosaics_of_a_video_with_its_title(cli):
    write(Path("clips/car1"), Known().pictures())
    write_raw("car1")
    cli("import", "raw", PROJECT, *RAW)
    assert open_imagery(Path("clips"), PROJECT, None, None).names == ["car1"]


@pytest.mark.parametrize("source", ["tree", "cache", "first.hotc"])
def test_a_source_that_has_imagery_needs_no_other(cli, source):
    known = write_tree("tree", "car1")
    hm.pack("tree", "cache")
    cli("import", "tree", "first.hotc", "--data", "tree")
    with Project("first.hotc").write("training/vis-car1") as ledger:
        ledger.mark("ada", 0, 2, accepted=True)
    assert "Added 3 masks" in cli("import", source, PROJECT).out
    assert cli("export", PROJECT, "out", "--include-unreviewed").status == 0
    assert np.array_equal(next(iter(hm.open_release("out"))).mask(2), known.mask(2))


def test_only_the_places_that_a_project_was_opened_with_are_searched(cli):
    for root, title in (("one", "car1"), ("two", "car2"), ("gone", "car3")):
        write_tree(root, title)
        assert cli("import", root, PROJECT, "--data", root).status == 0
    shutil.copytree("one", "backup")
    shutil.rmtree("gone")
    write(Path("one/training/HSI-VIS-FalseColor/car1"), Known(seed=4).truth())
    outcome = cli("export", PROJECT, "out", "--include-unreviewed")
    assert (outcome.status, "gone has gone" in outcome.err) == (0, True)
    videos = {video.name: video for video in hm.open_release("out")}
    assert sorted(videos) == ["vis-car1", "vis-car2", "vis-car3"]
    assert np.array_equal(videos["vis-car1"].amodal_boxes, Known(seed=4).boxes)
    assert "of 2 videos" in cli("import", "out", PROJECT, "--videos", "vis-car1,vis-car2").out
    assert Project(PROJECT).videos()["training/vis-car2"]["root"] == str(Path("two").absolute())


def test_choosing_no_video_is_an_error(cli):
    write_tree("tree", "car1")
    assert "none of its videos was chosen" in cli("propose", "tree", "--project", PROJECT, "--sensor", "nir").error
