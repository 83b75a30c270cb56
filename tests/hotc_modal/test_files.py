import errno
import subprocess
import sys

import pytest

from hotc_modal import DataError, HotcError
from hotc_modal.errors import describe
from hotc_modal.files import atomic_path, exclusive, read_versioned, write_text, write_versioned


@pytest.mark.parametrize("fault", [KeyboardInterrupt(), OSError(errno.ENOSPC, "No space left on device")])
def test_an_interrupted_write_leaves_the_old_file_and_no_scraps(tmp_path, fault):
    path = tmp_path / "new folder" / "é.txt"
    write_text(path, "old")
    with pytest.raises(type(fault)), atomic_path(path) as scratch:
        scratch.write_text("half")
        raise fault
    assert list(path.parent.iterdir()) == [path] and path.read_text() == "old"


def test_a_full_disk_is_reported_under_the_files_own_name(tmp_path):
    with pytest.raises(OSError) as caught, atomic_path(tmp_path / "ball.txt"):
        raise OSError(errno.ENOSPC, "No space left on device")
    assert describe(caught.value).startswith(f"{tmp_path / 'ball.txt'}: no space left on the disk; free some")


def test_a_second_writer_is_refused_and_removes_nothing_of_the_first(tmp_path):
    with exclusive(tmp_path), atomic_path(tmp_path / "ball.txt") as scratch:
        scratch.write_text("whole")
        with pytest.raises(HotcError, match="another run"), exclusive(tmp_path):
            pass
    assert (tmp_path / "ball.txt").read_text() == "whole"


def test_the_next_writer_clears_what_a_killed_one_left(tmp_path):
    write_text(tmp_path / "masks" / "ball.json", "{}")
    (tmp_path / "masks" / f".partial-{10:032x}.json").touch()
    with exclusive(tmp_path):
        assert [path.name for path in (tmp_path / "masks").iterdir()] == ["ball.json"]


def test_a_writer_on_a_parent_folder_leaves_a_live_write_below_it_alone(tmp_path):
    with atomic_path(tmp_path / "run" / "ball.txt") as scratch:
        scratch.write_text("whole")
        with exclusive(tmp_path):
            write_text(tmp_path / "run" / "car.txt", "")
    assert (tmp_path / "run" / "ball.txt").read_text() == "whole"


def test_writing_again_after_kill_9_removes_the_scraps_and_none_of_the_users_files(tmp_path):
    script = """
import os, pathlib, sys, hotc_modal.files
with hotc_modal.files.atomic_path(pathlib.Path(sys.argv[1])) as scratch:
    scratch.write_text("half")
    os.kill(os.getpid(), 9)
"""
    subprocess.run([sys.executable, "-c", script, tmp_path / "overlay.mp4"])
    assert list(tmp_path.glob(".partial-*.mp4"))
    (tmp_path / ".partial-notes").touch()
    write_text(tmp_path / "overlay.mp4", "whole")
    assert sorted(path.name for path in tmp_path.iterdir()) == [".partial-notes", "overlay.mp4"]


def test_an_older_version_opens(tmp_path):
    write_versioned(tmp_path / "run.json", "hotc-modal run", 1, {"tracker": "sam"})
    assert read_versioned(tmp_path / "run.json", "hotc-modal run", 2)["tracker"] == "sam"


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ('{"format": "hotc-modal run", "version": 2}', "hotc-modal run version 2 is newer"),
        ('{"format": "hotc-modal run"}', "no valid version"),
        ('{"format": "hotc-modal cache", "version": 1}', "not a hotc-modal run file"),
        ("[]", "not a hotc-modal run file"),
        ('{"format": "hotc-mo', "damaged JSON"),
    ],
)
def test_a_newer_foreign_or_damaged_document_is_refused(tmp_path, text, cause):
    (tmp_path / "run.json").write_text(text)
    with pytest.raises(DataError, match=f"run.json: .*{cause}"):
        read_versioned(tmp_path / "run.json", "hotc-modal run", 1)


def test_a_folder_that_is_held_is_not_listed_again_for_each_file(tmp_path, monkeypatch):
    swept = []
    monkeypatch.setattr("hotc_modal.files.sweep", lambda folder, deep=False: swept.append(folder))
    with exclusive(tmp_path):
        write_text(tmp_path / "training" / "ball.txt", "")
    write_text(tmp_path / "after" / "ball.txt", "")
    assert swept == [tmp_path, tmp_path / "after"]
