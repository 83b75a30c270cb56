import os
import tempfile
from pathlib import Path

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from PIL import Image

import hotc_modal as hm
from tests.loaders.trees import Known, box_text, under, write, zipped

LITTER = {
    "Thumbs.db": b"\xd0\xcf",
    ".DS_Store": b"\0",
    "._0001.png": b"\0\5",
    "__MACOSX/._0001.jpg": b"\0\5",
    "readme.txt": "Read me",
}
NESTINGS = ["", "{}/", "img/", "img/img/", "img/{}/", "{}/{}/", "{}/img/"]


def listed(data):
    return [(video.split, video.name) for video in data]


@pytest.fixture
def release(tmp_path):
    """The 2026 release: zipped training, an update, half-zipped validation, loose ranking."""
    Known("car1").write(tmp_path / "training", ".zip")
    Known("car1", "NIR").write(tmp_path / "training", ".zip")
    Known("car1", frames=4, seed=1).write(tmp_path / "training/update", ".zip")
    ball = Known("ball&mirror9")
    write(tmp_path / "validation/HSI-VIS/ball&mirror9.zip", ball.mosaics())
    first_box = {"init_rect.txt": box_text(ball.boxes[:1])}
    write(tmp_path / "validation/HSI-VIS-FalseColor/ball&mirror9", ball.pictures() | first_box)
    Known("S_jump2", "RedNIR").write(tmp_path / "ranking")
    return tmp_path


def test_the_2026_release_opens_whole(release):
    data = hm.open_dataset(release)
    assert listed(data) == [
        ("ranking", "rednir-S_jump2"),
        ("training", "nir-car1"),
        ("training", "vis-car1"),
        ("validation", "vis-ball&mirror9"),
    ]
    Known("S_jump2", "RedNIR").check(data[0])
    Known("car1", "NIR").check(data["nir-car1"])
    Known("car1", frames=4, seed=1).check(data["vis-car1"])
    Known("ball&mirror9").check(data[-1], truth=False)
    assert data[-1].amodal_boxes is None and data[-1].init_box.tolist() == [1, 2, 3, 4]
    assert [video.annotation_only for video in data] == [False, False, False, True]


def test_opening_decodes_no_frame(release, monkeypatch):
    monkeypatch.setattr(Image.Image, "load", None)
    monkeypatch.setattr("PIL.ImageFile.ImageFile.load", None)
    assert [(len(video), video.width) for video in hm.open_dataset(release)] == [(3, 12), (3, 12), (4, 12), (3, 12)]


@pytest.mark.parametrize("beside", [False, True])
@pytest.mark.parametrize("part", ["", "training", "training/HSI-VIS", "training/HSI-VIS-FalseColor"])
def test_an_update_replaces_its_video_from_wherever_the_tree_is_opened(release, part, beside):
    if beside:
        (release / "training/update").rename(release / "update")
    video = hm.open_dataset(release / part)["vis-car1"]
    Known("car1", frames=4, seed=1).check(video)
    assert video.split == "training"


@pytest.mark.parametrize(
    ("part", "split", "known"),
    [
        ("ranking", "ranking", Known("S_jump2", "RedNIR")),
        ("ranking/HSI-RedNIR", "ranking", Known("S_jump2", "RedNIR")),
        ("ranking/HSI-RedNIR-FalseColor/S_jump2", "ranking", Known("S_jump2", "RedNIR")),
        ("ranking/HSI-RedNIR/S_jump2/..", "ranking", Known("S_jump2", "RedNIR")),
        ("training/HSI-NIR/car1.zip", "training", Known("car1", "NIR")),
        ("training/update", "training", Known("car1", frames=4, seed=1)),
    ],
)
def test_any_part_of_a_tree_opens_with_both_halves(release, part, split, known):
    (video,) = hm.open_dataset(release / part)
    known.check(video)
    assert video.split == split


@pytest.mark.parametrize("part", ["", "test", "test/ball", "test/ball/HSI", "test/ball/HSI-FalseColor"])
@pytest.mark.parametrize("truth_in", ["", "HSI-FalseColor/"])
def test_the_2020_release_opens(tmp_path, part, truth_in):
    ball = Known("ball")
    halves = under("HSI/", ball.mosaics()) | under("HSI-FalseColor/", ball.pictures())
    write(tmp_path / "test/ball", halves | under(truth_in, ball.truth()))
    (video,) = hm.open_dataset(tmp_path / part)
    ball.check(video)
    assert video.split == "test"


@st.composite
def halves(draw):
    return draw(st.sampled_from(NESTINGS)), draw(st.sampled_from([[""], [".zip"], ["", ".zip"]])), draw(st.booleans())


@settings(max_examples=40)
@given(
    st.dictionaries(
        st.tuples(
            st.sampled_from(["training", "validation", "ranking 2"]),
            st.sampled_from(["VIS", "NIR", "RedNIR"]),
            st.sampled_from(["car3", "S_jump2", "ball&mirror9", "café crème", "train", "test1", "a-b[1]"]),
        ),
        st.tuples(halves(), halves(), st.sampled_from(["{:04d}", "{}"]), st.booleans()),
        min_size=1,
        max_size=3,
    ),
    st.sampled_from(["FalseColor", "Falsecolor", "FalseColor_25"]),
    st.sampled_from(["", "Mes données/HOTC 2026"]),
)
def test_every_layout_gives_the_same_videos(videos, colour, above):
    with tempfile.TemporaryDirectory() as folder:
        root, expected = Path(folder, above), {}
        for (split, sensor, title), (raw, shown, pattern, truth_on_top) in videos.items():
            known = Known(title, sensor, frames=11 if pattern == "{}" else 2)
            expected[split.split()[0], known.name] = known
            for half, frames, (nesting, suffixes, litter) in (
                (f"HSI-{sensor}", known.mosaics(pattern), raw),
                (f"HSI-{sensor}-{colour}", known.pictures(pattern), shown),
            ):
                nesting = nesting.replace("{}", title)
                files = under(nesting, frames | (LITTER if litter else {})) | (LITTER if litter else {})
                files |= under("" if truth_on_top else nesting, known.truth() if colour in half else {})
                for suffix in suffixes:
                    write(root / split / half / f"{title}{suffix}", files)
                for place in (root, root / split, root / split / half) if litter else ():
                    write(place, LITTER)
        data = hm.open_dataset(folder)
        assert listed(data) == sorted(expected)
        for video in data:
            expected[video.split, video.name].check(video)


def test_a_name_in_two_splits_needs_a_split(tmp_path):
    Known().write(tmp_path / "training")
    Known(seed=1).write(tmp_path / "ranking")
    with pytest.raises(hm.DataError, match="vis-car1 occurs in ranking and training; choose a split"):
        hm.open_dataset(tmp_path)["vis-car1"]
    Known(seed=1).check(hm.open_dataset(tmp_path, "ranking")["vis-car1"])


def test_unknown_names_and_splits_say_what_exists(release):
    data = hm.open_dataset(release)
    assert data.select(sensor="NIR").names == ["nir-car1"]
    assert data.select(names=["vis-car1", "nir-car1"]).names == ["vis-car1", "nir-car1"]
    assert data[1:3].splits == ["training"] and "vis-car1" in data and data[0] in data
    with pytest.raises(KeyError, match="did you mean vis-car1"):
        data["vis-car"]
    with pytest.raises(hm.DataError, match="it has ranking, training, validation"):
        hm.open_dataset(release, "test")


@pytest.mark.parametrize(("part", "cause"), [("absent", "no such file"), ("", "no video"), ("readme.txt", "no video")])
def test_a_path_without_videos_says_so(tmp_path, part, cause):
    with pytest.raises(hm.DataError, match=cause):
        hm.open_dataset(write(tmp_path, LITTER) / part)


@pytest.mark.parametrize("short", ["", ".zip"])
def test_the_whole_one_of_a_zip_and_its_folder_is_used(tmp_path, short):
    known = Known()
    known.write(tmp_path)
    known.write(tmp_path, ".zip")
    if short:
        os.truncate(tmp_path / "HSI-VIS/car1.zip", 100)
    else:
        (tmp_path / "HSI-VIS/car1/0003.png").unlink()
    known.check(hm.open_dataset(tmp_path)[0])


@pytest.mark.parametrize("stem", ["ranking-20260301T101500Z-1", "ranking"])
def test_drive_parts_must_be_unpacked_into_one_folder(tmp_path, stem):
    known = Known()
    files = under("ranking/HSI-VIS/car1/", known.mosaics())
    files |= under("ranking/HSI-VIS-FalseColor/car1/", known.pictures() | known.truth())
    parts = {f"{stem}-001": dict(list(files.items())[:2]), f"{stem}-002": dict(list(files.items())[2:])}
    for name, part in parts.items():
        write(tmp_path / f"{name}.zip", part)
    for path in (tmp_path, tmp_path / f"{stem}-001.zip"):
        with pytest.raises(hm.DataError, match="unpack all the parts into one folder"):
            hm.open_dataset(path)
    for name, part in parts.items():
        write(tmp_path / "apart" / name, part)
    with pytest.raises(hm.DataError, match="parts into one folder"):
        len(hm.open_dataset(tmp_path / "apart")[0])
    (tmp_path / "apart").rename(tmp_path / ".apart")
    known.check(hm.open_dataset(write(tmp_path, files))[0])


def test_a_whole_split_in_one_zip_is_read_in_place(tmp_path):
    known = Known()
    files = under("ranking/HSI-VIS/car1/", known.mosaics())
    files |= under("ranking\\HSI-VIS-FalseColor\\car1\\", known.pictures() | known.truth())
    write(tmp_path / "ranking.zip", files)
    for path in (tmp_path, tmp_path / "ranking.zip"):
        (video,) = hm.open_dataset(path, "ranking")
        known.check(video)


def test_a_zip_of_zips_must_be_unpacked(tmp_path):
    write(tmp_path / "training.zip", {"training/HSI-VIS/car1.zip": zipped(Known().mosaics())})
    with pytest.raises(hm.DataError, match="unpack the outer one"):
        hm.open_dataset(tmp_path)


def test_pictures_beside_a_tree_are_not_videos(release):
    write(release / "figures", Known().pictures("figure{}"))
    assert len(hm.open_dataset(release)) == 4


def test_links_are_followed_and_loops_end(release, tmp_path_factory):
    root = tmp_path_factory.mktemp("linked")
    (root / "ranking").symlink_to(release / "ranking")
    (root / "again").symlink_to(root)
    (video,) = hm.open_dataset(root)
    Known("S_jump2", "RedNIR").check(video)


def test_a_read_only_tree_is_read_and_left_as_it_was(release):
    paths = [release, *release.rglob("*")]
    for path in paths:
        path.chmod(0o555)
    before = [path.stat().st_mtime_ns for path in paths]
    assert all(video.cube(0).any() and video.init_box.any() for video in hm.open_dataset(release))
    assert [path.stat().st_mtime_ns for path in paths] == before
    for path in paths:
        path.chmod(0o755)


def test_a_folder_of_plain_clips_keeps_their_titles(tmp_path):
    known = Known()
    write(tmp_path / "Jogging 1", under("img/", known.pictures()) | known.truth())
    write(tmp_path / "bmx-trees", known.pictures("frame_{}"))
    write(tmp_path / "été.zip", under("été/", known.pictures()))
    data = hm.open_dataset(tmp_path)
    assert [(video.name, video.sensor, len(video)) for video in data] == [
        (title, None, 3) for title in ("Jogging 1", "bmx-trees", "été")
    ]
    (video,) = hm.open_dataset(tmp_path / "Jogging 1/img")
    assert video.name == "Jogging 1" and video.init_box.tolist() == [1, 2, 3, 4]


def test_a_stray_numbered_picture_does_not_become_a_clip_beside_real_ones(tmp_path):
    pictures = Known().pictures()
    write(tmp_path, under("walk/", pictures) | under("run/", pictures) | {"Screenshot 2026.jpg": pictures["0001.jpg"]})
    assert hm.open_dataset(tmp_path).names == ["run", "walk"]
