import os
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from threading import Event

import pytest

import hotc_modal as hm
from tests.tracker.runs import fake_tracker
from tracker.runs.sharing import any_claimed, clear_claims, deal, share_videos


class Clip:
    split = None

    def __init__(self, name, frames):
        self.name, self.frames = name, frames

    def __len__(self):
        return self.frames


CLIPS = [Clip(name, frames) for name, frames in zip("abcde", (10, 90, 40, 50, 5), strict=True)]


def results(folder):
    return {
        path.relative_to(folder): path.read_bytes() for path in folder.glob("**/[!.]*.*") if ".claims" not in path.parts
    }


@pytest.fixture
def log(tmp_path):
    return tmp_path / "tracked.log"


@pytest.fixture
def start(tree, tmp_path, log):
    def start(*launcher, **variables):
        return subprocess.Popen(
            [sys.executable, *launcher, fake_tracker.__file__, "track", tree, "--out", tmp_path / "shared"],
            env=os.environ | {"TRACKED_LOG": str(log), "OMP_NUM_THREADS": "1", **variables},
            stdout=subprocess.PIPE,
            stderr=subprocess.PIPE,
            text=True,
        )

    return start


def tracked(log):
    return [line.split(maxsplit=1) for line in log.read_text().splitlines()]


def test_hands_are_even_and_start_with_the_longest():
    assert [[clip.name for clip in hand] for hand in deal(CLIPS, 2)] == [["b", "a"], ["d", "c", "e"]]


def test_a_process_takes_its_own_hand_before_helping_with_the_shortest(tmp_path, monkeypatch):
    monkeypatch.setenv("RANK", "1")
    monkeypatch.setenv("WORLD_SIZE", "2")
    batches = []

    def work(videos, advance):
        batch = list(videos)
        batches.append([clip.name for clip in batch])
        return [(clip, hm.DataError("bad")) for clip in batch]

    assert list(share_videos(CLIPS, tmp_path, work, lambda clip: False, "")) == []  # Only the leader reports.
    assert batches == [["d", "c", "e"], ["a", "b"]]


def test_the_leader_waits_for_a_held_video_and_takes_it_over_when_its_holder_stops(tmp_path):
    holding, passed_over, done = Event(), Event(), []

    def stop(videos, advance):
        next(videos)
        holding.set()
        assert passed_over.wait(30)
        raise RuntimeError

    def finish(videos, advance):
        for clip in videos:
            done.append(clip.name)
            yield clip, None
        passed_over.set()

    with ThreadPoolExecutor() as pool:
        holder = pool.submit(list, share_videos(CLIPS, tmp_path, stop, lambda clip: False, ""))
        assert holding.wait(30)
        assert list(share_videos(CLIPS, tmp_path, finish, lambda clip: clip.name in done, "")) == []
    assert isinstance(holder.exception(), RuntimeError)
    assert done == ["d", "c", "a", "e", "b"]


def test_clearing_claims_spares_a_held_one_and_does_not_stop_a_process_at_work(tmp_path):
    folder, done = tmp_path / "claims", []

    def work(videos, advance):
        for clip in videos:
            clear_claims(folder, CLIPS)
            assert any_claimed(folder)
            done.append(clip.name)
            yield clip, None
            clear_claims(folder, CLIPS)
            assert not folder.exists()

    assert list(share_videos(CLIPS, folder, work, lambda clip: False, "")) == []
    assert sorted(done) == list("abcde")


def test_torchrun_gives_the_files_of_one_process(track, start, out, log, names):
    track()
    process = start(
        "-m", "torch.distributed.run", "--standalone", "--local-addr=127.0.0.1", "--nproc-per-node=2", MEET="2"
    )
    printed, errors = process.communicate(timeout=120)
    assert process.returncode == 0, errors
    assert printed.count("Finished 3 of 3") == 1
    assert len({process for process, _ in tracked(log)}) == 2
    assert sorted(name for _, name in tracked(log)) == names
    shared, alone = results(out.with_name("shared")), results(out)
    del shared[Path("summary.json")], alone[Path("summary.json")]  # It counts what was done before a process began.
    assert shared == alone


def test_a_workers_bad_video_is_tried_once_and_reported_by_the_leader(start, log, names, pictures):
    (pictures[1] / "0004.jpg").write_text("<html>")
    leader, worker = (start(RANK=rank, WORLD_SIZE="2", MEET="2") for rank in "01")
    assert (worker.communicate(timeout=120), worker.returncode) == (("", ""), 0)
    _, errors = leader.communicate(timeout=120)
    assert (leader.returncode, errors.count("0004.jpg")) == (1, 1)
    assert sorted(name for _, name in tracked(log)) == names


def test_two_runs_on_one_folder_share_the_work(start, log, names, tmp_path):
    for process in [start(MEET="2"), start(MEET="2")]:
        assert "Finished 3 of 3" in process.communicate(timeout=120)[0]
    assert sorted(name for _, name in tracked(log)) == list(hm.open_run(tmp_path / "shared")) == names


def test_a_rerun_finishes_what_a_killed_process_left(track, start, out, log, names):
    track()
    killed = start(DIE_AT=names[1])
    killed.communicate(timeout=120)
    assert killed.returncode == -9
    assert "1 of them in an earlier run" in start().communicate(timeout=120)[0]
    assert [name for _, name in tracked(log)] == [names[0], names[1], names[1], names[2]]
    assert (out.with_name("shared") / "submission.csv").read_bytes() == (out / "submission.csv").read_bytes()
