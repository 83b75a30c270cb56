import time

import pytest


def wait_for(tab, done=None):
    """Wait until that many frames are made, or else until the propagation ends."""
    for _ in range(2000):
        job = tab.changes()["job"]
        if job["done"] == done or not job["running"]:
            tab.seen = tab.changes()["revision"]
            return job
        time.sleep(0.01)
    pytest.fail("the propagation is stuck")


def test_it_never_overwrites_a_reviewed_frame_and_is_undone_as_one_step(tab, engine):
    tab.edit("accept", first=4, last=4)
    tab.edit("hide", frame=6)
    tab.paint(1)
    before = tab.masks
    engine.turns.release(9)
    tab.post("propagate", start=1, end=7)
    assert wait_for(tab)["done"] == 4
    assert [frame for frame, mask in tab.masks.items() if mask != before[frame]] == [2, 3, 5, 7]
    assert tab.statuses == "peppapep"
    tab.rewind()
    assert tab.masks == before


def test_memory_holds_only_trusted_masks_with_the_correction_most_recent(tab, engine):
    for frame in (0, 2, 5):
        tab.paint(frame)
    engine.turns.release(9)
    tab.post("propagate", start=5, end=0)
    wait_for(tab)
    assert engine.memories == [[0, 2, 5], [0, 2]]
    assert tab.masks[3] == tab.masks[5]


def test_a_frame_edited_while_it_runs_is_kept(tab, engine):
    tab.post("propagate", start=0, end=4)
    tab.paint(3)
    edited = tab.masks[3]
    engine.turns.release(9)
    wait_for(tab)
    assert tab.masks[3] == edited != tab.masks[4]


def test_frames_stream_in_and_cancelling_keeps_exactly_those(tab, engine, desk):
    before = tab.masks
    tab.post("propagate", start=0, end=7)
    engine.turns.release(2)
    assert wait_for(tab, done=2)["running"]
    assert not tab.post("cancel").json()["changes"]["job"]["running"]
    engine.turns.release(9)
    time.sleep(0.2)
    assert tab.masks == before | {1: before[0], 2: before[0]}


def test_a_mask_that_arrived_unseen_cannot_be_accepted(tab, engine):
    seen = tab.seen
    engine.turns.release(9)
    tab.post("propagate", start=0, end=2)
    wait_for(tab)
    tab.seen = seen
    assert tab.edit("accept", first=0, last=7).status_code == 409


def test_a_model_failure_reaches_the_page_and_keeps_the_finished_frames(tab, engine):
    engine.fails_at = 3
    engine.turns.release(9)
    tab.post("propagate", start=0, end=7)
    job = wait_for(tab)
    assert (job["done"], job["error"]) == (2, "out of memory")


def test_another_reviewer_can_neither_stop_nor_replace_it(tab, open_tab):
    tab.post("propagate", start=0, end=7)
    other = open_tab("bob")
    assert other.post("cancel").json()["changes"]["job"]["running"]
    assert "ada is propagating" in other.post("propagate", start=1, end=7).json()["detail"]


def test_it_says_why_there_is_nothing_to_do(tab):
    tab.edit("hide", frame=0)
    assert "no mask to start from" in tab.post("propagate", start=0, end=7).json()["detail"]
    tab.edit("accept", first=0, last=7)
    assert "is reviewed" in tab.post("propagate", start=1, end=7).json()["detail"]
