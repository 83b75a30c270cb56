import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from hotc_modal import boxes
from tracker.hyperdam.rts import fill_gaps


def test_a_gap_is_bridged_along_the_path_and_shrunk():
    truth = np.array([[10 + 3 * time, 50 - time, 20, 10] for time in range(30)], float)
    missing = (np.arange(30) >= 12) & (np.arange(30) < 19)
    filled = fill_gaps(np.where(missing[:, None], truth[11], truth), missing, (200, 100))
    np.testing.assert_allclose(boxes.centre(filled), boxes.centre(truth), atol=0.05)
    np.testing.assert_allclose(filled[missing, 2:], [[19, 9.5]] * 7)


@given(st.lists(st.tuples(st.booleans(), *[st.floats(1, 49)] * 4), min_size=1, max_size=40), st.integers(0, 300))
def test_observed_boxes_are_untouched_and_filled_ones_stay_in_the_frame(rows, tail):
    rows = np.array(rows + [(True, 1, 1, 1, 1)] * tail)
    track, missing = rows[:, 1:].copy(), rows[:, 0].astype(bool) & (np.arange(len(rows)) > 0)
    filled = fill_gaps(track, missing, (100, 98))
    assert np.array_equal(filled[~missing], rows[~missing, 1:]) and np.array_equal(track, rows[:, 1:])
    np.testing.assert_allclose(boxes.clip(filled, 100, 98), filled)
