import pickle
import shutil
import zipfile
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from PIL import Image

import hotc_modal as hm
from tests.loaders.trees import Known, encoded, write, zipped

PAGE = b"\n<!DOCTYPE html><title>Quota exceeded</title>"
KNOWN = Known(frames=4)


def read_all(root, **options):
    video = hm.open_dataset(root, **options)[0]
    return [(video.false_color(index), video.has_cubes and video.cube(index)) for index in range(len(video))]


@pytest.mark.parametrize(
    ("gone", "cause"),
    [
        (["0002.png"], "HSI-VIS/car1: frame 2 is missing after 0001.png"),
        (["0003.jpg"], "FalseColor/car1: frame 3 is missing after 0002.jpg"),
        (["0004.png"], "3 mosaics, but 4 false-colour frames"),
        (["0001.png", "0001.jpg"], "the frames before 0002.jpg are missing"),
        (["0001.png", "0004.jpg"], "the frames before 0002.png are missing"),
        (["*.png"], "HSI-VIS/car1: holds no numbered frames"),
    ],
)
def test_missing_frames_are_named_and_spare_other_videos(tmp_path, gone, cause):
    KNOWN.write(tmp_path)
    for path in [path for name in gone for path in tmp_path.rglob(name)]:
        path.unlink()
    Known("dog").write(tmp_path)
    with pytest.raises(hm.DataError, match=cause):
        read_all(tmp_path)
    Known("dog").check(hm.open_dataset(tmp_path)["vis-dog"])


@pytest.mark.parametrize(
    ("name", "content", "cause"),
    [
        ("0002.jpg", PAGE, "a web page saved in place of the image"),
        ("0001.jpg", b"", "an empty file"),
        ("0002.jpg", KNOWN.pictures()["0002.jpg"][:-8], "truncated or damaged"),
        ("0002.png", KNOWN.mosaics()["0002.png"][:900], "truncated or damaged"),
        ("0002.png", encoded(KNOWN.raw[0, :-1]), "48x31 mosaic does not divide into the 4x4 cells"),
        ("0002.png", encoded(KNOWN.raw[0, :-4]), "holds a 12x7 cube, but the video is 12x8"),
        ("0002.png", encoded(KNOWN.picture(0)), "RGB picture, where a raw mosaic has one channel"),
        ("0002.jpg", encoded(KNOWN.picture(0)[1:], "JPEG"), "12x7 pixels, where the first frame has 12x8"),
        ("0001.jpg", encoded(np.zeros((1, 9000), np.uint8)), "more than 8192 pixels a side"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_bad_frame_is_named_with_its_cause(tmp_path, name, content, cause):
    KNOWN.write(tmp_path)
    next(tmp_path.rglob(name)).write_bytes(content)
    with pytest.raises(hm.DataError, match=f"{name}: .*{cause}"):
        read_all(tmp_path)


def test_no_flipped_byte_in_a_mosaic_gives_wrong_values(tmp_path):
    path = KNOWN.write(tmp_path)[0] / "0002.png"
    video, clean = hm.open_dataset(tmp_path)[0], path.read_bytes()
    for position in [*range(60), *range(60, len(clean) - 60, 37), *range(len(clean) - 60, len(clean))]:
        path.write_bytes(clean[:position] + bytes([clean[position] ^ 4]) + clean[position + 1 :])
        try:
            assert np.array_equal(video.cube(1), KNOWN.cube(1))
        except hm.DataError as error:
            assert "0002.png" in str(error)


@pytest.mark.parametrize(
    ("spoil", "cause"),
    [
        (lambda content: PAGE, "a web page saved in place of the zip"),
        (lambda content: content[:-200], "a truncated or damaged zip"),
        (lambda content: b"", "an empty file"),
        (lambda content: content[:500] + b"spoilt" + content[506:], "damaged inside the zip"),
    ],
)
def test_a_bad_zip_is_named_with_its_cause(tmp_path, spoil, cause):
    path, _ = KNOWN.write(tmp_path, ".zip")
    path.write_bytes(spoil(zipped(KNOWN.mosaics(), zipfile.ZIP_STORED)))
    with pytest.raises(hm.DataError, match=f"HSI-VIS/car1.zip.*{cause}"):
        read_all(tmp_path)


@pytest.mark.parametrize("suffix", ["", ".zip"])
def test_files_removed_after_opening_are_named(tmp_path, suffix):
    KNOWN.write(tmp_path, suffix)
    read, unread = hm.open_dataset(tmp_path)[0], hm.open_dataset(tmp_path)[0]
    read.cube(0)
    shutil.rmtree(tmp_path / "HSI-VIS")
    for action in (lambda: read.cube(1), read.imagery.fingerprint, lambda: len(unread)):
        with pytest.raises(hm.DataError, match=r"HSI-VIS/car1.* has gone"):
            action()


def test_false_colour_alone_opens_and_says_why_it_has_no_cubes(tmp_path):
    shutil.rmtree(KNOWN.write(tmp_path)[0])
    (video,) = hm.open_dataset(tmp_path)
    assert not video.has_cubes and video.false_color(3).shape == (8, 12, 3)
    with pytest.raises(hm.DataError, match="has no mosaics"):
        video.cube(0)


def test_mosaics_alone_get_one_stretch_that_ignores_hot_pixels(tmp_path):
    dim = np.kron(np.arange(32 * 32).reshape(32, 32) % 25, np.ones((4, 4))).astype(np.uint16)
    dim[0, 0] = 1023
    write(tmp_path / "HSI-VIS/night", {"1.png": encoded(dim), "2.png": encoded(dim // 2)})
    (video,) = hm.open_dataset(tmp_path)
    darker, first = video.false_color(1), video.false_color(0)
    assert video.derived_false_color and (video.width, video.height) == (32, 32)
    assert first.mean() == pytest.approx(127, abs=5) and darker.mean() == pytest.approx(61, abs=5)


def test_a_black_first_frame_does_not_set_the_stretch(tmp_path):
    write(tmp_path / "HSI-VIS/fade", KNOWN.mosaics() | {"0001.png": encoded(KNOWN.raw[0] * 0)})
    assert 80 < hm.open_dataset(tmp_path)[0].false_color(2).mean() < 230


@pytest.mark.parametrize("mode", ["L", "LA", "P", "RGBA", "RGB"])
def test_grey_palette_and_transparent_frames_become_rgb(tmp_path, mode):
    grey = np.arange(96, dtype=np.uint8).reshape(8, 12)
    write(tmp_path, {"0.png": encoded(Image.fromarray(grey).convert(mode))})
    assert np.array_equal(hm.open_dataset(tmp_path)[0].false_color(0), np.dstack([grey] * 3))


def test_a_phone_picture_is_turned_upright(tmp_path):
    picture, exif = np.zeros((16, 32, 3), np.uint8), Image.Exif()
    picture[:, :16], exif[274] = 255, 6
    (video,) = hm.open_dataset(write(tmp_path, {"IMG_0412.JPG": encoded(picture, "JPEG", exif=exif)}))
    assert (video.width, video.height) == (16, 32) and video.false_color(0)[:14].min() > 240


def test_mosaics_keep_their_type_and_need_their_sensor(tmp_path):
    write(tmp_path / "deep", KNOWN.mosaics())
    with pytest.raises(hm.DataError, match="if it is a raw mosaic, give its sensor"):
        read_all(tmp_path)
    assert np.array_equal(read_all(tmp_path, sensor="vis")[1][1], KNOWN.cube(1))
    write(tmp_path / "byte", {"1.png": encoded(KNOWN.raw[0].astype(np.uint8))})
    cube = hm.open_dataset(tmp_path, sensor="vis")["vis-byte"].cube(0)
    assert cube.dtype == np.uint8 and np.array_equal(cube, KNOWN.cube(0) % 256)


def test_real_ximea_frames_need_their_offset(real_data):
    with pytest.raises(hm.DataError, match=r"0001.png: .*\(3, 0\) for an uncropped XIMEA frame"):
        read_all(real_data / "mosaics", sensor="nir")
    (video,) = hm.open_dataset(real_data / "mosaics", sensor="nir", mosaic_offset=(3, 0))
    raw = np.asarray(Image.open(real_data / "mosaics/0002.png"))
    assert video.cube(1).shape == (216, 409, 25)
    assert np.array_equal(video.cube(1)[..., 7], raw[4:1083:5, 2:2045:5])
    assert video.false_color(0).std() > 20


@pytest.mark.parametrize(
    ("names", "outcome"),
    [
        (["5.jpg", "10.jpg", "15.jpg"], 3),
        (["0300.jpg", "0301.jpg", "preview1.png"], 2),
        (["0001.jpg", "0002.jpg", "0002 (1).jpg", "0002 - Copy.jpg"], 2),
        (["1.jpg", "2.jpg", "4.jpg"], "frame 3 is missing"),
        (["1.jpg", "2.jpg", "3.png"], "keep one series"),
        (["1.jpg", "01.jpg", "2.jpg"], "padded unlike other frames"),
    ],
)
def test_frame_names_give_one_series_or_a_reason(tmp_path, names, outcome):
    write(tmp_path, dict.fromkeys(names, encoded(KNOWN.picture(0))))
    if isinstance(outcome, int):
        assert len(read_all(tmp_path)) == outcome
    else:
        with pytest.raises(hm.DataError, match=outcome):
            read_all(tmp_path)


def test_regions_and_indices_are_checked(tmp_path):
    KNOWN.write(tmp_path)
    (video,) = hm.open_dataset(tmp_path)
    assert np.array_equal(video.cube(np.int64(-1), np.array([9.0, 2, 3, 5])), KNOWN.cube(3)[2:7, 9:])
    for region in [(10, 0, 3, 3), (-1, 0, 3, 3), (0, 0, 0, 3), (0.5, 0, 3, 3), (0, 0, 3), [np.nan] * 4, "abcd"]:
        with pytest.raises(hm.HotcError, match="not whole pixels inside the 12x8 frame"):
            video.cube(0, region)
    with pytest.raises(IndexError, match="frames 0 to 3, not 4"):
        video.false_color(4)


def test_a_zipped_video_is_read_from_threads_and_after_pickling(tmp_path):
    KNOWN.write(tmp_path, ".zip")
    (video,) = hm.open_dataset(tmp_path)
    with ThreadPoolExecutor(4) as pool:
        list(pool.map(KNOWN.check, [video] * 8))
    KNOWN.check(pickle.loads(pickle.dumps(video)))
