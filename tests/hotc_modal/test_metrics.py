import numpy as np
import pytest

from hotc_modal import DataError, HotcError, Scores
from hotc_modal.metrics import score_video

BOX = [10, 10, 10, 10]
FAR = [200, 200, 10, 10]


def test_a_perfect_result_scores_one_even_in_fractions_of_a_pixel():
    truth = np.random.default_rng(0).uniform(1, 300, (200, 4))
    scores = score_video(truth, truth)
    assert (scores.auc, scores.dp20) == (1, 1)


def test_an_iou_on_a_threshold_passes_it_except_where_the_toolkit_rounds_up():
    assert score_video([[10, 10, 3, 10]], [BOX]).auc == 15 / 50
    assert score_video([[10, 10, 3, 10]], [BOX], "toolkit").auc == 14 / 50


def test_a_distance_of_exactly_twenty_fails():
    assert score_video([[22, 26, 10, 10], [22, 25.9, 10, 10]], [BOX, BOX]).dp20 == 0.5


@pytest.mark.parametrize("absent", [[-1] * 4, [0] * 4, [np.nan] * 4])
def test_an_absent_target_is_left_out_and_counted(absent):
    scores = score_video([BOX, FAR], [BOX, absent])
    assert (scores.auc, scores.dp20, scores.frames, scores.absent) == (1, 1, 1, 1)


@pytest.mark.parametrize("absent", [[-1] * 4, [0] * 4, [np.nan] * 4])
def test_giving_no_box_misses_even_a_target_in_the_corner(absent):
    scores = score_video([absent], [[0, 0, 6, 6]])
    assert (scores.auc, scores.dp20) == (0, 0)


def test_the_toolkit_fails_rows_with_a_zero_and_measures_distance_as_written():
    truth = [BOX, [0, 10, 10, 10], [-1] * 4, [-1] * 4]
    scores = score_video([*truth[:3], FAR], truth, "toolkit")
    assert (scores.auc, scores.dp20, scores.frames, scores.absent) == (0.25, 0.75, 4, 2)


def test_means_weigh_videos_alike_and_pooled_figures_weigh_frames_alike():
    scores = Scores(
        {
            "vis-a": score_video([BOX], [BOX], sensor="vis", attributes=["OCC", "SV"]),
            "nir-b": score_video([FAR] * 3, [BOX] * 3, sensor="nir", attributes=["OCC"]),
        }
    )
    assert (scores.auc, scores.dp20, scores.auc_pooled, scores.dp20_pooled) == (0.5, 0.5, 0.25, 0.25)
    assert {name: part.auc for name, part in scores.per_sensor.items()} == {"nir": 0, "vis": 1}
    assert {name: part.auc for name, part in scores.per_attribute.items()} == {"OCC": 0.5, "SV": 1}


def test_what_cannot_be_scored_is_refused():
    with pytest.raises(DataError, match="ball: 1 boxes for 2 frames"):
        score_video([BOX], [BOX, BOX], name="ball")
    with pytest.raises(DataError, match="nothing to score"):
        score_video([BOX], [[-1] * 4])
    with pytest.raises(HotcError, match="default, toolkit"):
        score_video([BOX], [BOX], "otb")
