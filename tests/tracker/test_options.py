import pytest

from hotc_modal import HotcError
from tracker.options import parse_box


@pytest.mark.parametrize("text", ["1.5,2,3,4", "(1.5, 2, 3, 4)", "[1.5 2. 3. 4.]", "1,5;2;3;4", "1.5\t2\t3\t4\r"])
def test_a_box_is_read_as_people_type_and_paste_it(text):
    assert parse_box(text).tolist() == [1.5, 2, 3, 4]


@pytest.mark.parametrize("text", ["10,5,20,5,30,5,40,25", "10,5, 20,5, 30,5, 40,25"])
def test_decimal_commas_between_commas_are_not_taken_for_a_polygon(text):
    with pytest.raises(HotcError, match="decimal commas"):
        parse_box(text)
