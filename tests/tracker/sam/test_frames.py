import threading

import numpy as np
import pytest

from hotc_modal.errors import DataError
from tracker.sam.loading import load_engine


def test_cubes_are_read_only_when_asked_for_until_all_are_wanted_and_fail_only_their_own_frame(tiny_sam):
    engine, read = load_engine(tiny_sam, device="cpu"), [threading.Event() for _ in range(4)]

    def read_cube(index):
        read[index].set()
        if index == 3:
            raise DataError("damaged")
        return np.full((1, 1, 2), index)

    with engine.stream(lambda index: np.zeros((32, 32, 3), np.uint8), range(4), read_cube) as stream:
        engine.finish(stream.next())
        assert not any(event.is_set() for event in read)
        stream.cubes_ahead = True
        second = engine.finish(stream.next())
        assert read[2].wait(30) and read[3].wait(30)
        assert [frame.cube.max() for frame in (second, engine.finish(stream.next()))] == [1, 2]
        last = engine.finish(stream.next())
        with pytest.raises(DataError, match="damaged"):
            _ = last.cube
