import pytest
from hypothesis import given
from hypothesis import strategies as st

import hotc_modal as hm
from hotc_modal.names import title_family
from loaders.video import Labels, Video


def named(*names):
    """Videos without imagery, which folds must not touch."""
    return [Video(name.split("-")[1], hm.Sensor(name.split("-")[0]), "training", None, Labels()) for name in names]


def families(data):
    return {title_family(video.title) for video in data}


NAMES = st.sets(st.from_regex(r"(vis|nir|rednir)-[a-fA-F][0-9]?", fullmatch=True), max_size=30)


@given(NAMES, st.integers(2, 4), st.integers(0, 9))
def test_each_video_validates_once_and_never_beside_its_family(names, count, seed):
    videos = named(*sorted(names | {"vis-w1", "nir-x", "nir-y2", "vis-z"}))
    folds = hm.folds(videos, count, seed)
    assert sorted(name for fold in folds for name in fold.validation.names) == [video.name for video in videos]
    for training, validation in folds:
        assert len(training) + len(validation) == len(videos)
        assert training and validation
        assert not families(training) & families(validation)
    reordered = hm.folds(videos[::-1], count, seed)
    assert [set(fold.validation.names) for fold in reordered] == [set(fold.validation.names) for fold in folds]


def test_each_sensor_is_spread_over_the_folds():
    videos = named(*(f"vis-{title}" for title in "abcdefghi"), "nir-x", "nir-y", "nir-z")
    for seed in range(5):
        for _, validation in hm.folds(videos, 3, seed):
            assert (len(validation.select("vis")), len(validation.select("nir"))) == (3, 1)


def test_hold_out_takes_the_share_and_follows_the_seed():
    videos = named(*(f"vis-{title}" for title in "abcdefghijklmnopqrst"))
    held = [tuple(hm.hold_out(videos, 0.25, seed).validation.names) for seed in range(3)]
    assert {len(names) for names in held} == {5}
    assert len(set(held)) == 3
    assert [len(side) for side in hm.hold_out(videos[:2])] == [1, 1]


def test_one_family_cannot_be_split():
    with pytest.raises(hm.DataError, match=r"have 1 \(car\)"):
        hm.hold_out(named("vis-car1", "nir-Car3"))


def test_the_leaderboard_split_is_refused(tmp_path):
    hm.simulate(tmp_path, videos=2, frames=2, size=(16, 16), split="validation")
    assert len(hm.hold_out(hm.open_dataset(tmp_path)).training) == 1
    for record in tmp_path.rglob("simulated.json"):
        record.unlink()
    with pytest.raises(hm.DataError, match="and 1 more: the validation split is annotation-only"):
        hm.hold_out(hm.open_dataset(tmp_path))
