import numpy as np
import pytest

import hotc_modal as hm
from hotc_modal.metrics import VideoScores


def scores(aucs, frames=10):
    return hm.Scores({f"v{n}": VideoScores(np.full(50, auc), np.ones(51), frames, 0) for n, auc in enumerate(aucs)})


def test_pairing_cancels_how_hard_each_video_is():
    hard = np.linspace(0.1, 0.8, 20)
    better = hm.Scores(dict(reversed(scores(hard + 0.01).per_video.items())))
    difference = hm.paired_bootstrap(better, scores(hard))
    assert [difference.low, difference.mean, difference.high] == pytest.approx([0.01] * 3)
    assert hm.paired_bootstrap(better, scores(hard), "dp20").high == 0


def test_the_interval_is_seeded_and_as_wide_as_normal_theory_says():
    gains = np.random.default_rng(1).normal(0.02, 0.1, 75)
    pair = scores(0.5 + gains), scores([0.5] * 75)
    difference = hm.paired_bootstrap(*pair)
    assert difference.high - difference.low == pytest.approx(2 * 1.96 * gains.std() / 75**0.5, rel=0.04)
    assert difference == hm.paired_bootstrap(*pair) != hm.paired_bootstrap(*pair, seed=1)


@pytest.mark.parametrize(
    ("first", "second", "cause"),
    [
        (scores([1, 1, 1]), scores([1, 1]), "only one tracker was scored on v2"),
        (scores([1]), scores([0]), "one video"),
        (scores([1, 1]), scores([1, 1], frames=5), "different frames"),
    ],
)
def test_scores_that_do_not_pair_are_refused(first, second, cause):
    with pytest.raises(hm.DataError, match=cause):
        hm.paired_bootstrap(first, second)
