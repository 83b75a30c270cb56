import pytest
from tensorboard.backend.event_processing.event_accumulator import EventAccumulator

from hotc_modal.errors import describe
from tracker.training.curves import Curves


def test_a_resumed_run_hides_the_steps_that_it_does_again(tmp_path):
    for first, value in ((1, 0.5), (2, 0.25)):
        curves = Curves(tmp_path, first)
        for step in range(first, 4):
            curves.add_scalar("training/loss", value, step)
    points = EventAccumulator(str(tmp_path)).Reload().Scalars("training/loss")
    assert [(point.step, point.value) for point in points] == [(1, 0.5), (2, 0.25), (3, 0.25)]


def test_a_full_disk_is_raised_to_the_caller_under_the_files_name(tmp_path):
    curves = Curves(tmp_path, 1)
    (path,) = tmp_path.iterdir()
    path.unlink()
    path.symlink_to("/dev/full")
    with pytest.raises(OSError) as caught:
        curves.add_scalar("training/loss", 1.0, 1)
    assert describe(caught.value).startswith(f"{path}: no space left")
