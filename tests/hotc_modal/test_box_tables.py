from contextlib import suppress

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_array_equal

from hotc_modal import DataError
from hotc_modal.box_tables import is_table, parse_id, read_table, write_table

HEADER = "ID,x,y,width,height\n"
titles = st.text("abS2_-&=+@', \"é;", min_size=1, max_size=8).filter(lambda title: title == title.strip())
names = st.tuples(st.sampled_from(["vis-", "nir-", "rednir-", "", "="]), titles).map("".join)


@pytest.fixture
def table(tmp_path):
    def read(text):
        (tmp_path / "boxes.csv").write_bytes(text.encode())
        return read_table(tmp_path / "boxes.csv")

    return read


def running(start, *lefts):
    return "".join(f"vis-rubik_{start + n},{x},2,3,4\n" for n, x in enumerate(lefts))


@given(st.sampled_from(["VIS", "nir", "RedNIR"]), titles, st.integers(0, 10**6))
def test_an_id_splits_at_the_first_dash_and_the_last_underscore(sensor, title, number):
    assert parse_id(f"{sensor}-{title}_{number}") == (f"{sensor.lower()}-{title}", number)


@pytest.mark.parametrize("text", ["", "vis-ball", "_3", "vis-ball_", "vis-ball_-1", "ball_\u0663", "a_" + "9" * 5000])
def test_what_is_no_id_is_refused(text):
    with pytest.raises(DataError, match="is not an ID"):
        parse_id(text)


@pytest.mark.parametrize(
    "text",
    [
        HEADER + "vis-a_1,1.5,2,3,4\nvis-a_2,5,6,7,8",
        "\ufeffid;X;Y;Width;Height\r\nvis-a_1;1,5;2;3;4\r\n;;;;\r\nVIS-a_2;5;6;7;8\r\n",
        "My submission\n\nID\tx\ty\tw\th\nvis-a_2\t5\t6\t7\t8\nvis-a_1\t1.5\t2\t3\t4\n",
        'sep=,\n"ID", "x", "y", "width", "height"\n"vis-a_1", "1,5", "2", "3", "4"\nvis-a_2,5,6,7,8,,\n',
        ",height,width,y,x,ID,note\n0,4,3,2,1.5,vis-a_1,\n1,8,7,6,5,vis-a_2,checked\n",
        "x,y,width,height,ID\n1.5,2,3,4,vis-a_1\n5,6,7,8,vis-a_2\n",
        "ID,x1,y1,x2,y2\nvis-a_1,1.5,2,4.5,6\nvis-a_2,5,6,12,14\n",
    ],
)
def test_tables_as_spreadsheets_save_them_give_the_same_boxes(table, text):
    read = table(text)
    assert read.submitted("vis-a").tolist() == [[1.5, 2, 3, 4], [5, 6, 7, 8]]
    assert is_table(read.path)


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("vis-a_1,1,2,3,4\n", "no header"),
        (HEADER, "no rows"),
        (HEADER + "vis-a_1,1,2,3\n", "line 2: only 4 cells"),
        (HEADER + "vis-a_1,1,5,2,3,4\n", "line 2: more cells"),
        (HEADER + "\nvis-a,1,2,3,4\n", "line 3: 'vis-a' is not an ID"),
        (HEADER + "vis-a_1,#REF!,2,3,4\n", "line 2: '#REF!' is not a number"),
        (HEADER + "vis-a_1,1,,3,4\n", "line 2: .*empty"),
        (HEADER + "vis-a_0,1,2,3,4\n", "vis-a_0 stands where vis-a_1 should"),
        (HEADER + "vis-a_1,1,2,3,4\nvis-a_3,1,2,3,4\n", "vis-a_3 stands where vis-a_2 should"),
        (HEADER + "vis-a_1,1,2,3,4\nvis-a_1,1,2,3,4\n", "vis-a_1 stands where vis-a_2 should"),
    ],
)
def test_a_bad_table_is_refused_with_its_cause(table, text, cause):
    with pytest.raises(DataError, match=f"boxes.csv.*{cause}"):
        table(text).submitted("vis-a")


def test_a_row_of_empty_cells_is_an_absent_box(table):
    assert np.isnan(table(HEADER + "vis-a_1,,,,\n").submitted("vis-a")).all()


def test_rows_sorted_as_text_return_to_frame_order(table):
    rows = sorted(running(1, *range(12)).splitlines(keepends=True))
    assert table(HEADER + "".join(rows)).submitted("vis-rubik")[:, 0].tolist() == list(range(12))


def test_the_training_block_is_chosen_by_length_and_first_box(table):
    read = table(HEADER + running(100, 10, 11) + running(200, 50, 51, 52) + running(300, 10, 12, 14, 10, 12, 14))
    assert read.matching_block("vis-rubik", 3, np.array([11, 2, 3, 4]))[:, 0].tolist() == [10, 12, 14]
    with pytest.raises(DataError, match="2 different blocks"):
        read.matching_block("vis-rubik", 3, None)
    with pytest.raises(DataError, match="lengths 2, 3, 6"):
        read.matching_block("vis-rubik", 4, None)


def test_a_repeated_block_is_no_ambiguity(table):
    assert len(table(HEADER + running(7, 1, 2) * 2).matching_block("vis-rubik", 2, None)) == 2


@given(st.lists(names, min_size=1, max_size=3, unique=True))
def test_any_name_survives_a_table_and_starts_no_formula(tmp_path_factory, videos):
    path = tmp_path_factory.getbasetemp() / "written.csv"
    write_table(path, [(name, n, box) for name in videos for n, box in [(1, np.arange(4.0)), (2, np.full(4, np.nan))]])
    read = read_table(path)
    assert read.ids() == [(name, n) for name in videos for n in (1, 2)]
    assert_array_equal(read.submitted(videos[0]), [[0, 1, 2, 3], [-1] * 4])
    assert not any(line.lstrip('"').startswith(("=", "+", "-", "@")) for line in path.read_text().splitlines())


@given(st.lists(st.sampled_from([*'1.,;\t\n"_\0', HEADER, "vis-a_1", ",1,2,3,4\n"]), max_size=15).map("".join))
def test_any_text_gives_a_table_or_a_data_error(tmp_path_factory, text):
    path = tmp_path_factory.getbasetemp() / "any.csv"
    path.write_text(HEADER + text)
    with suppress(DataError):
        read = read_table(path)
        assert read.boxes.shape == (len(read.ids()), 4)
