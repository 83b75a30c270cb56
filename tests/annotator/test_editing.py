import json
import sqlite3
from contextlib import closing

import cv2
import numpy as np
import pytest

from annotator import project as project_module
from annotator.assistant import Assistant
from annotator.desk import Desk
from annotator.project import Project
from hotc_modal import masks, spectra


def test_a_stroke_is_in_the_file_with_its_author_when_the_answer_comes(tab, project, review_data):
    assert tab.paint(2).is_success
    with Project(project.path).read(tab.key) as ledger:
        entry = ledger.entries()[2]
    expected = review_data[0].mask(2).copy()
    expected[:5, 0] = True
    assert np.array_equal(masks.decode(entry.drawing.rle), expected)
    assert (entry.status, entry.reviewer) == ("edited", "ada")


def test_a_stroke_that_misses_does_not_pass_the_frame_as_reviewed(tab):
    assert tab.paint(2, kind="erase").is_success
    assert tab.statuses == "pppppppp"


def test_accepting_a_range_leaves_edits_as_edits_and_reopening_takes_it_back(tab):
    tab.edit("hide", frame=2)
    tab.edit("accept", first=1, last=4)
    assert tab.statuses == "paeaappp"
    tab.edit("reopen", first=3, last=7)
    assert tab.statuses == "paeppppp"


def test_undo_and_redo_walk_through_every_state(tab):
    states = [(tab.statuses, tab.masks)]
    for act in (lambda: tab.paint(1), lambda: tab.edit("hide", frame=1), lambda: tab.edit("accept", first=0, last=7)):
        act()
        states.append((tab.statuses, tab.masks))
    for kind, expected in [*(("undo", state) for state in states[2::-1]), *(("redo", state) for state in states[1:])]:
        assert tab.rewind(kind).is_success
        assert (tab.statuses, tab.masks) == expected


def test_a_new_edit_ends_redo_but_the_history_keeps_what_was_undone(tab):
    tab.paint(1)
    tab.rewind()
    tab.edit("hide", frame=1)
    assert tab.changes()["redo"] is None
    history = [(event["action"], event["undone"]) for event in tab.post("look", frame=1).json()]
    assert history == [("hide", False), ("brush", True), ("import", False)]


def test_sending_an_undo_twice_undoes_one_step(tab):
    tab.paint(1)
    tab.paint(2)
    step = tab.changes()["undo"]["id"]
    assert [tab.edit("undo", step=step).status_code for _ in range(2)] == [200, 409]
    assert tab.statuses == "pepppppp"


def test_undo_leaves_alone_what_another_reviewer_has_changed_since(tab, open_tab):
    tab.edit("accept", first=0, last=3)
    open_tab("bob").paint(2)
    assert "1 of its frames" in tab.rewind().json()["message"]
    assert tab.statuses == "ppeppppp"


@pytest.mark.parametrize("reviewer", ["ada", "bob"])
def test_a_stale_edit_from_another_tab_is_refused(tab, open_tab, reviewer):
    late = open_tab(reviewer)
    tab.paint(3)
    before = tab.masks
    for answer in (late.edit("hide", frame=3), late.edit("accept", first=0, last=7)):
        assert answer.status_code == 409
        assert "frame 3 was changed by ada" in answer.json()["detail"]
    assert (tab.statuses, tab.masks) == ("pppepppp", before)
    assert late.paint(4).is_success


def test_a_tab_can_queue_edits_faster_than_it_hears_back(tab):
    seen = tab.seen
    tab.paint(3)
    tab.seen = seen
    assert tab.paint(3, pixels=9).is_success


def test_a_file_that_cannot_be_written_gives_an_answer_worth_retrying(tab, project, monkeypatch):
    monkeypatch.setattr(project_module, "BUSY_SECONDS", 0.05)
    with closing(sqlite3.connect(project.path)) as other:
        other.execute("BEGIN IMMEDIATE")
        answer = tab.paint(1)
    assert answer.status_code == 503
    assert answer.json()["detail"].startswith(f"{project.path}: database is locked")
    assert tab.statuses == "pppppppp"
    assert tab.paint(1).is_success


@pytest.mark.parametrize(
    ("kind", "fields"),
    [
        ("hide", {"frame": 8}),
        ("hide", {"frame": -1}),
        ("accept", {"first": 0, "last": 10**30}),
        ("brush", {"frame": 0, "runs": [1, 2]}),
        ("click", {"frame": 0, "clicks": [[500, 1, True]]}),
        ("box", {"frame": 0, "box": [500, 500, 9, 9]}),
        ("note", {"frame": 0, "text": "x" * 2001}),
        ("shred", {}),
    ],
)
def test_a_malformed_edit_changes_nothing(tab, kind, fields):
    assert tab.edit(kind, **fields).status_code in (400, 422)
    assert tab.changes()["revision"] == tab.seen


def test_a_note_with_half_an_emoji_is_refused_in_one_line_and_not_worth_retrying(tab):
    body = json.dumps({"kind": "note", "tab": "a", "seen": 0, "frame": 0, "text": "cut \ud83d"})
    query, headers = {"video": tab.key, "since": -1}, {"Content-Type": "application/json"}
    answer = tab.client.post("/api/edit", params=query, content=body, headers=headers)
    assert answer.status_code == 422
    assert answer.json()["detail"].startswith("text: ")


def test_the_brush_works_without_a_model_and_a_click_says_why_it_does_not(review_data, tmp_path, open_tab):
    tab = open_tab(desk=Desk(review_data, Project(tmp_path / "new.hotc", create=True), Assistant(None)))
    assert "--no-model" in tab.edit("click", frame=0, clicks=[[9, 9, True]]).json()["detail"]
    tab.paint(0)
    tab.edit("accept", first=0, last=7)
    assert tab.statuses == "e-------"
    tab.rewind()
    assert (tab.statuses, tab.masks) == ("--------", {})


def test_the_listing_counts_progress_and_queues_a_wrong_mask_with_its_reason(tab):
    tab.edit("hide", frame=5)
    tab.edit("reopen", first=5, last=5)
    tab.edit("accept", first=0, last=1)
    listing = tab.get("videos").json()
    assert [(video["accepted"], video["proposed"]) for video in listing["videos"]] == [(2, 6), (0, 8)]
    assert {"key": tab.key, "frame": 5, "reason": "mask vanishes"}.items() <= listing["queue"][0].items()


def test_a_long_list_is_read_in_parts_and_an_edit_does_not_wait_for_the_rest(tab, monkeypatch):
    def progress():
        answer = tab.get("videos").json()
        return [video.get("accepted") for video in answer["videos"]], answer["complete"]

    monkeypatch.setattr("annotator.listing.WORK_SECONDS", 0)
    assert progress() == ([0, None], False)
    tab.edit("accept", first=0, last=1)
    assert [progress() for _ in range(3)] == [([2, None], False), ([2, 0], True), ([2, 0], True)]


def decoded(answer):
    return cv2.imdecode(np.frombuffer(answer.content, np.uint8), cv2.IMREAD_COLOR_RGB).astype(float)


def test_band_views_show_the_bands_asked_for_in_red_green_blue_order(tab, review_data):
    cube = review_data[0].cube(3)
    single = [decoded(tab.get("picture", frame=3, bands=band))[..., 0] for band in (9, 5, 1)]
    assert np.corrcoef(single[0].ravel(), cube[..., 9].ravel())[0, 1] > 0.95
    three = decoded(tab.get("picture", frame=3, bands=[9, 5, 1]))
    assert np.abs(three - np.stack(single, -1)).mean() < np.abs(three - np.stack(single[::-1], -1)).mean()
    assert tab.get("spectrum", frame=3, x=7, y=2).json() == cube[2, 7].tolist()


def test_the_similarity_view_follows_the_gates_measure_and_lights_the_target(tab, review_data):
    brightness, mask = (
        decoded(tab.get("picture", frame=3, like=tab.changes()["target"])).mean(-1),
        review_data[0].mask(3),
    )
    cosines = spectra.similarity(review_data[0].cube(3), tab.changes()["target"])
    assert np.corrcoef(brightness.ravel(), np.arcsin(cosines.clip(0, 1)).ravel() ** 2)[0, 1] > 0.95
    assert brightness[mask].mean() > brightness[~mask].mean() + 30


@pytest.mark.parametrize("query", [{"frame": 8}, {"bands": 99}, {"bands": [1, 2]}, {"like": [1, 2]}])
def test_a_view_that_does_not_exist_is_refused(tab, query):
    assert tab.get("picture", **{"frame": 0} | query).status_code == 400
