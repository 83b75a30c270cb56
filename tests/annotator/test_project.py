import re
import shutil
import sqlite3
import subprocess
import sys
import threading
from contextlib import closing, suppress
from dataclasses import replace
from pathlib import Path

import httpx
import pytest

import hotc_modal as hm
from annotator.exchange import add_to_project
from annotator.overview import Overview
from annotator.project import Project, video_key
from loaders.formats.imagery import annotations_of
from tests.annotator.projects import read_project

SAMPLE = Path(__file__).with_name("version1.hotc")


def test_a_version_1_project_opens(tmp_path):
    path = shutil.copy(SAMPLE, tmp_path)
    (video,) = read_project(path, include_unreviewed=True)
    assert [frame.status for frame in video.frames] == ["accepted", "edited", "simulated"]
    assert (video.frames[1].reviewer, video.mask(0).any(), video.mask(1).any()) == ("test", True, False)
    with Project(path).read(f"training/{video.name}") as ledger:
        overview = Overview.of(ledger)
    assert (overview.statuses, len(overview.target)) == ("aep", 16)


def test_a_version_1_project_takes_more_videos_and_stays_whole(cli, review_tree, review_data, tmp_path):
    path = shutil.copy(SAMPLE, tmp_path)
    (before,) = read_project(path, True)
    assert cli("import", review_tree, path, "--videos", review_data[0].name).status == 0
    assert before in list(read_project(path, True))
    with closing(sqlite3.connect(path)) as database:
        assert database.execute("SELECT * FROM pragma_user_version, pragma_integrity_check").fetchone() == (1, "ok")


def test_a_newer_project_is_refused_by_name(project):
    with closing(sqlite3.connect(project.path)) as database:
        database.execute("PRAGMA user_version = 2")
    with pytest.raises(hm.DataError, match="hotc-modal project version 2 is newer"):
        Project(project.path)


def test_another_file_is_refused_and_left_as_it_was(cli, review_tree, tmp_path):
    (tmp_path / "thesis.txt").write_text("mine")
    assert "not a hotc-modal project" in cli("propose", review_tree, "--project", tmp_path / "thesis.txt").error
    assert (tmp_path / "thesis.txt").read_text() == "mine"


def test_a_truncated_project_gets_one_line(cli, project, tmp_path):
    project.path.write_bytes(project.path.read_bytes()[:5000])
    assert "restore it from a backup" in cli("export", project.path, tmp_path / "out").error


def test_it_keeps_the_journal_that_network_disks_support_under_any_name(tmp_path):
    path = Project(tmp_path / "50% done?#é.hotc", create=True).path
    with closing(sqlite3.connect(path)) as database:
        assert database.execute("PRAGMA journal_mode").fetchone() == ("delete",)


def test_a_video_that_has_changed_length_is_refused(project, review_tree, tmp_path):
    shorter = hm.open_dataset(hm.simulate(tmp_path / "other", videos=1, frames=5, size=(128, 96), scenes="clear"))
    with pytest.raises(hm.DataError, match="had 8 frames of 128x96 and now has 5"):
        project.enrol(shorter[0], shorter.root)
    assert {row["root"] for row in project.videos().values()} == {str(review_tree)}


def test_unreviewed_frames_are_exported_without_a_mask_unless_asked_for(tab, project):
    tab.edit("accept", first=0, last=0)
    tab.edit("hide", frame=1)
    video = next(read_project(project.path))
    assert [frame.status for frame in video.frames] == ["accepted", "edited", *["unlabelled"] * 6]
    assert (video.mask(1).any(), video.mask(2)) == (False, None)
    assert next(read_project(project.path, include_unreviewed=True)).labelled.all()


def test_importing_again_keeps_reviewed_frames(tab, project, review_data):
    tab.paint(1)
    before = tab.masks
    assert "1 frames reviewed" in add_to_project(project.path, map(annotations_of, review_data), review_data)
    assert tab.masks == before


def test_provenance_and_credit_pass_through_a_project(tab, project, review_data, tmp_path):
    tab.paint(1)
    videos = [replace(video, license="cc-by-4.0", credit="Them") for video in read_project(project.path, True)]
    add_to_project(tmp_path / "second.hotc", videos, review_data)
    assert list(read_project(tmp_path / "second.hotc", True)) == videos


def test_kill_9_in_the_middle_of_editing_loses_no_acknowledged_edit(project, review_tree, review_data, monkeypatch):
    command = ["review", review_tree, "--project", project.path, "--port", "0", "--no-model"]
    acknowledged, enough = [], threading.Event()

    def paint(address, frame):
        with suppress(httpx.TransportError), httpx.Client(base_url=address, timeout=60, trust_env=False) as client:
            for pixel in range(96):
                change = {
                    "kind": "brush",
                    "frame": frame,
                    "runs": [pixel, 1, 128 * 96 - pixel - 1],
                    "tab": "t",
                    "seen": 1,
                }
                client.post(
                    "/api/edit", params={"video": video_key(review_data[0]), "since": 1}, json=change
                ).raise_for_status()
                acknowledged.append((frame, pixel))
                if len(acknowledged) >= 40:
                    enough.set()

    monkeypatch.setenv("TMPDIR", str(project.path.parent))
    with subprocess.Popen([sys.executable, "-m", "hotc_modal", *command], stdout=subprocess.PIPE, text=True) as server:
        try:
            address = re.search(r"http://\S+", server.stdout.readline())[0]
            painters = [threading.Thread(target=paint, args=(address, frame)) for frame in range(3)]
            for painter in painters:
                painter.start()
            assert enough.wait(120)
        finally:
            server.kill()
    for painter in painters:
        painter.join()
    video = next(read_project(project.path))
    assert len(acknowledged) < 3 * 96
    assert all(video.mask(frame)[pixel, 0] for frame, pixel in acknowledged)
    with closing(sqlite3.connect(project.path)) as database:
        assert database.execute("PRAGMA integrity_check").fetchone() == ("ok",)


def test_a_second_import_keeps_the_first_ones_licence_and_credit(project, review_data):
    video = annotations_of(review_data[0])
    for license, credit in [("cc-by-4.0", "Li"), ("mit", "Lin"), ("cc-by-4.0", "Li; L"), (None, None)]:
        add_to_project(project.path, [replace(video, license=license, credit=credit)], review_data)
    found = next(read_project(project.path))
    assert (found.license, found.credit) == ("cc-by-4.0; mit", "Li; Lin; L")


def test_exporting_during_a_save_keeps_other_processes_locked_out(tab, project):
    tab.paint(1)
    write = "import sqlite3, sys; sqlite3.connect(sys.argv[1], 0).execute('BEGIN IMMEDIATE')"
    with project.write(tab.key):
        assert tab.post("export").is_success
        other = subprocess.run([sys.executable, "-c", write, project.path], capture_output=True, text=True)
    assert "database is locked" in other.stderr


def test_a_reopened_drawing_is_not_exported_as_a_models(tab, project, review_data):
    video = annotations_of(review_data[0])
    frames = [frame._replace(status="model-labelled") for frame in video.frames]
    add_to_project(project.path, [replace(video, frames=frames)], review_data)
    tab.seen = tab.changes()["revision"]
    tab.paint(0)
    tab.paint(1)
    tab.rewind()
    for kind in ("accept", "reopen", "accept", "reopen"):
        tab.edit(kind, first=0, last=1)
    assert [frame.status for frame in next(read_project(project.path, True)).frames[:2]] == [
        "imported",
        "model-labelled",
    ]
