import json

import pytest

from hotc_modal.timing import Setup, race


def test_contenders_take_turns_and_the_first_call_is_kept_apart(tmp_path, monkeypatch):
    now, order = [0.0], []
    monkeypatch.setattr(Setup, "clock", lambda setup: now[0])

    def contender(name, costs):
        return lambda: (order.append(name), now.append(now.pop() + costs.pop(0)))

    contenders = {"peer": contender("peer", [9, 4, 8, 4]), "ours": contender("ours", [50, 2, 4, 3])}
    peer, ours = race(Setup(tmp_path), "case", contenders, units=2)
    assert order == ["peer", "ours"] * 4
    assert (peer.seconds, peer.speedup) == (2, 1)
    assert (ours.seconds, ours.speedup, ours.first_call_seconds) == (1.5, 2, 50)
    assert race(Setup(tmp_path, only=("other",)), "case", contenders) == []


def test_the_sam_suite_times_a_full_memory_shared_and_forked(cli):
    only = ("--only", "one video: hyperdam, shared, d", "--only", "one video: hyperdam, forked, f")
    outcome = cli("bench", "sam", "--quick", "--rounds", 1, "--device", "cpu", "--json", *only)
    peer, shared, forked = json.loads(outcome.out)["rows"]
    assert (peer["contender"], peer["speedup"]) == ("transformers", 1)
    assert "random weights" in shared["note"] and "DRM forced; 1 x 7 memory frames" in shared["note"]
    assert forked["contender"] == "hyperdam, forked, fast" and "2 x 7 memory frames" in forked["note"]
    assert shared["speedup"] == pytest.approx(peer["seconds"] / shared["seconds"])


def test_tables_name_the_case_the_conditions_and_the_machine(cli, tiny_sam3):
    only = ("--only", "several videos: dam4sam, default")
    out = cli("bench", "--quick", "--rounds", 1, "--device", "cpu", "--model", tiny_sam3, *only).out
    assert out.startswith("sam: several videos") and "1.00x" in out and "ms/frame" in out
    assert "SAM 3 at 112 px" in out and "2 simulated" in out and "clock: wall" in out


@pytest.mark.parametrize("suite", ["data", "hymamba", "review"])
def test_the_other_packages_suites_run(cli, suite):
    rows = json.loads(cli("bench", suite, "--quick", "--rounds", 1, "--device", "cpu", "--json").out)["rows"]
    assert rows and all(row["suite"] == suite and row["seconds"] > 0 for row in rows)


def test_what_cannot_be_timed_is_named(cli, tmp_path):
    assert "use any of data, sam" in cli("bench", "everything").error
    assert "no case has 'nothing'" in cli("bench", "--only", "nothing").error
    cli("simulate", tmp_path, "--videos", 1, "--frames", 3, "--size", "32x32")
    assert "needs 1 videos with a box and" in cli("bench", "--data", tmp_path).error
