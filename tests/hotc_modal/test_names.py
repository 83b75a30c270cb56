import json
import pickle

import pytest

from hotc_modal import Sensor
from hotc_modal.names import split_name, title_family, video_name


@pytest.mark.parametrize(
    ("name", "sensor", "title"),
    [("vis-ball&mirror9", "vis", "ball&mirror9"), ("rednir-a-b", "rednir", "a-b"), ("nir", None, "nir")],
)
def test_names_split_and_join(name, sensor, title):
    assert split_name(name) == (sensor, title)
    assert video_name(*split_name(name)) == name


def test_a_family_ignores_case_and_final_digits_only():
    assert [title_family(title) for title in ("Car3", "car12", "3d_car", "007")] == ["car", "car", "3d_car", "007"]


def test_sensors_travel_as_plain_text():
    assert json.dumps(list(Sensor)) == '["vis", "nir", "rednir"]'
    assert [pickle.loads(pickle.dumps(sensor)).label for sensor in Sensor] == ["VIS", "NIR", "RedNIR"]
