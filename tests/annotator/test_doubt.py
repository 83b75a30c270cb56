import numpy as np
import pytest

from annotator.benchmark import benchmark
from annotator.doubt import Cue, Evidence, rank
from annotator.doubt_quality import auroc
from annotator.measures import MEASURES, measure
from annotator.overview import QUEUE_FROM, Overview
from hotc_modal import HotcError
from hotc_modal.timing import Setup

NO_BOX = [np.nan] * 4


def steady(length=6):
    measures = np.zeros(length, MEASURES)
    measures["box"], measures["area"], measures["spectrum"] = [10, 10, 20, 20], 300, np.nan
    measures["spectrum"][:, :4], measures["colours"][:, 0] = [1, 2, 3, 4], 255
    return Evidence(np.arange(length), measures, np.full(length, 0.95), np.zeros(length, bool))


def reasons(evidence, **options):
    doubts, cues = rank(evidence, **options)
    return {int(frame): list(Cue)[cues[frame]] for frame in np.flatnonzero(doubts >= QUEUE_FROM)}


@pytest.mark.parametrize(
    ("field", "value", "cue"),
    [
        ("area", 800, Cue.AREA),
        ("box", [60, 10, 20, 20], Cue.POSITION),
        ("outside", 0.6, Cue.OUTSIDE),
        ("spectrum", [1, 3, 2, 4, *[np.nan] * 21], Cue.SPECTRUM),
        ("colours", [0, 255, *[0] * 62], Cue.COLOUR),
        ("stray", 2, Cue.FRAGMENTS),
    ],
)
def test_each_fault_is_found_and_named(field, value, cue):
    evidence = steady()
    assert not reasons(evidence)
    evidence.measures[field][5] = value
    assert reasons(evidence) == {5: cue}
    assert not reasons(evidence, without=(cue,))


def test_a_low_score_is_doubted_until_the_frame_is_reviewed():
    evidence = steady()
    evidence.scores[2] = 0.3
    assert reasons(evidence) == {2: Cue.SCORE}
    evidence.reviewed[2] = True
    assert not reasons(evidence)


def test_vanishing_and_appearing_are_doubted():
    evidence = steady()
    evidence.measures["area"][2:4], evidence.measures["box"][2:4], evidence.measures["spectrum"][2:4] = (
        0,
        NO_BOX,
        np.nan,
    )
    assert reasons(evidence) == {2: Cue.VANISHES, 3: Cue.EMPTY, 4: Cue.APPEARS}


def test_brighter_light_is_no_mismatch_and_a_reviewed_frame_teaches_a_new_look():
    evidence = steady()
    evidence.measures["spectrum"][1] *= 3
    evidence.measures["spectrum"][3:, :4] = [4, 3, 2, 1]
    assert list(reasons(evidence)) == [3, 4, 5]
    evidence.reviewed[4] = True
    assert not reasons(evidence)


def test_a_far_speck_is_a_stray_but_a_target_cut_by_a_post_is_not(review_data):
    mask = np.zeros((96, 128), bool)
    mask[10:30, 10:50], mask[:, 28:32] = True, False
    cut = measure(review_data[0], 0, mask, np.array([0, 0, 28, 96]))[0]
    mask[80, 120] = True
    assert cut["stray"] < 0.4 < 1.5 < measure(review_data[0], 0, mask, None)[0]["stray"]
    assert (cut["area"], cut["outside"]) == (720, 0.5)


def test_the_queue_holds_one_row_for_each_stretch_worst_first_and_points_at_its_onset():
    overview = Overview(1, "p" * 6, np.array([0.4, 0, 0.5, 0.8, 0.9, 0]), np.zeros(6, int), [])
    assert [(row["first"], row["frame"], row["last"]) for row in overview.queue] == [(2, 3, 4), (0, 0, 0)]


def test_auroc_counts_ordered_pairs_and_ties():
    assert auroc(np.array([0.1, 0.5, 0.5, 0.9]), np.array([False, False, True, True])) == 3.5 / 4
    with pytest.raises(HotcError, match="both kinds"):
        auroc(np.ones(3), np.zeros(3, bool))


def test_the_benchmark_times_every_view(tmp_path):
    rows = list(benchmark(Setup(tmp_path, quick=True, rounds=1)))
    assert [row.contender for row in rows] == ["false colour", "one band", "three bands", "similarity"]
