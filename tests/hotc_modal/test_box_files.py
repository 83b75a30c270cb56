from contextlib import suppress

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal

from hotc_modal import DataError
from hotc_modal.box_files import parse_boxes, read_boxes, write_boxes

CLEAN = [[10.5, 20, 30, 40], [-1, 2, 3, 4.25]]
some_rows = st.lists(st.tuples(*[st.integers(-99_000, 900_000).map(lambda n: n / 1000)] * 4), min_size=1, max_size=4)


@pytest.mark.parametrize(
    "text",
    [
        "10.5,20,30,40\n-1,2,3,4.25",
        "\ufeff10.5\t20\t\t30\t40\t\r\n-1\t2\t3\t4.25\t\r\n",
        "  10.5  20 30 40\r-1 2 3 4.25\r",
        "10.5, 20, 30, 40,\n\n,,,\n-1 , 2 , 3 , 4.25\n\n",
        "10,5;20;30;40\n-1;2;3;4,25\n",
        "10,5\t20\t30\t40\n\N{MINUS SIGN}1\t2\t3\t4,25\n",
        '"10,5",20,30,40\n-1,2,3,"4,25"\n',
        "[10.5, 20, 30, 40]\n(-1, 2, 3, 4.25)\n",
        "[10.5, 20, 30, 40],\n[-1, 2, 3, 4.25],\n",
        "1.05e+01 2e1 3E1 40.\n-1 +2 3 4.25\n",
        "Results of run 7\nX,Y,Width,Height\n10.5,20,30,40\n# lost here\n-1,2,3,4.25\n",
        "frame,h,w,x,y,score\n1,40,30,10.5,20,0.9\n2,4.25,3,-1,2,0.1\n",
        ",x,y,w,h\n0,10.5,20,30,40\n1,-1,2,3,4.25\n",
        "x,y,w,h,note\n10.5,20,30,40,in full view\n-1,2,3,4.25,\n",
        "x (px)\ty (px)\twidth (px)\theight (px)\n10.5\t20\t30\t40\n-1\t2\t3\t4.25\n",
        "x1,y1,x2,y2\n10.5,20,40.5,60\n-1,2,2,6.25\n",
        "# x1 y1 x2 y2\n10.5 20 40.5 60\n-1 2 2 6.25\n",
        "10.5,30,25,20,40.5,50,25,60\n-1,2,3,4.25\n",
    ],
)
def test_files_as_people_save_them_give_the_same_boxes(tmp_path, text):
    (tmp_path / "ball.txt").write_bytes(text.encode())
    assert read_boxes(tmp_path / "ball.txt").tolist() == CLEAN


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("", "holds no box"),
        ("<html><body>Quota exceeded</body></html>", "holds no box"),
        ("1,2,3,4\n1,2,3\n", "line 2: 3 values"),
        ("1,2,3,4\n1,,3,4\n", "line 2: 3 values"),
        ("1,2,3,4\n1,2,3,4O\n", "line 2: '4O' is not a number"),
        ("1,2,3,4\n1,2,3,1e400\n", "line 2: '1e400' is not a number"),
        ("1,2,3,4\nlost\n1,2,3,4\n", "line 2"),
        ("1O,2O,30,40\n1,2,3,4\n", "line 1"),
        ("about 10,20,30,40\n1,2,3,4\n", "line 1"),
        ("#DIV/0!,20,30,40\n1,2,3,4\n", "line 1: '#DIV/0!' is not a number"),
        ("1,024;20;30;40\n", "line 1: .*decimals or thousands"),
        ("x,y,w,h\n1,5,2,3,4\n", "line 2: 5 values under 4"),
    ],
)
def test_a_bad_file_is_refused_with_its_line_and_cause(text, cause):
    with pytest.raises(DataError, match=f"ball.txt.*{cause}"):
        parse_boxes(text, "ball.txt")


def test_absent_rows_keep_their_place_and_spelling():
    rows = parse_boxes("NaN,nan,NaN,-nan\n-1,-1,-1,-1\n0,0,0,0\n", "ball.txt")
    assert_array_equal(rows, [[np.nan] * 4, [-1] * 4, [0] * 4])


def test_another_encoding_is_named_as_the_cause(tmp_path):
    (tmp_path / "ball.txt").write_text("1,2,3,4\n", encoding="utf-16")
    with pytest.raises(DataError, match="save it as UTF-8"):
        read_boxes(tmp_path / "ball.txt")


@pytest.mark.parametrize(("size", "cause"), [(100, "a zip or a workbook"), (2**30, "over 128 MiB")])
def test_an_archive_is_named_as_the_cause(tmp_path, size, cause):
    with (tmp_path / "results.zip").open("wb") as file:
        file.write(b"PK\x03\x04")
        file.truncate(size)
    with pytest.raises(DataError, match=cause):
        read_boxes(tmp_path / "results.zip")


def test_written_files_hold_plain_numbers(tmp_path):
    write_boxes(tmp_path / "ball.txt", [[1, -0.0001, 3.14159, 4], [np.nan] * 4, [1, 2, np.nan, np.inf]])
    assert (tmp_path / "ball.txt").read_text() == "1,0,3.142,4\n-1,-1,-1,-1\n-1,-1,-1,-1\n"


@given(some_rows, st.sampled_from([",", ", ", " ", "\t", "\t\t", ";"]), st.sampled_from(["\n", "\r\n", "\t\n", "\n\n"]))
def test_any_separator_and_line_end_give_the_same_boxes(rows, separator, end):
    assert_array_equal(parse_boxes(end.join(separator.join(map(str, row)) for row in rows), "ball.txt"), rows)


@given(some_rows)
def test_written_boxes_read_back(tmp_path_factory, rows):
    path = tmp_path_factory.getbasetemp() / "written.txt"
    write_boxes(path, rows)
    assert_allclose(read_boxes(path), rows, atol=1e-9)


@given(
    st.lists(st.sampled_from([*'12.,; \t\n"-e#[x\0\u0663', "1,2,3,4\n", "x,y,w,h\n", "nan"]), max_size=25).map("".join)
)
def test_any_text_gives_boxes_or_a_data_error(text):
    with suppress(DataError):
        rows = parse_boxes(text, "ball.txt")
        assert rows.shape[1:] == (4,) and len(rows) and not np.isinf(rows).any()
