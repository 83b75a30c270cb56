import pickle
import shutil
from concurrent.futures import ThreadPoolExecutor
from fractions import Fraction

import av
import numpy as np
import pytest

import hotc_modal as hm
from tests.loaders.trees import Known, encoded, write, write_movie

FRAMES = 80


def shown(video, index):
    return round(video.false_color(index).mean() / 3)


@pytest.mark.parametrize(
    ("name", "codec"),
    [
        ("mon été.MP4", "libx264"),
        ("a.mov", "libx264"),
        ("a.mkv", "libx264"),
        ("a.avi", "libx264"),
        ("a.avi", "mpeg4"),
        ("a.webm", "libvpx"),
    ],
)
def test_any_order_of_reading_gives_the_frame_asked_for(tmp_path, name, codec):
    (video,) = hm.open_dataset(write_movie(tmp_path / name, FRAMES, codec))
    assert (video.name, len(video), video.width, video.height) == (name.rpartition(".")[0], FRAMES, 48, 32)
    for order in (list(range(FRAMES)), np.random.default_rng(0).permutation(FRAMES).tolist()):
        assert [shown(video, index) for index in order] == order
    assert video.init_box is None and not video.labelled.any()


def test_threads_and_pickled_copies_read_alike(tmp_path):
    (video,) = hm.open_dataset(write_movie(tmp_path / "a.mp4", FRAMES))
    with ThreadPoolExecutor(4) as pool:
        assert list(pool.map(shown, [video] * FRAMES, range(FRAMES))) == list(range(FRAMES))
    assert shown(pickle.loads(pickle.dumps(video)), 7) == 7


def test_a_phone_video_is_turned_upright(tmp_path):
    picture = np.zeros((32, 48, 3), np.uint8)
    picture[:, :24] = 255
    with av.open(tmp_path / "a.mp4", "w") as container:
        stream = container.add_stream("libx264", 25, width=48, height=32)
        if not hasattr(stream, "set_display_rotation"):
            pytest.skip("this PyAV cannot write a rotation")
        stream.set_display_rotation(-90)
        container.mux([*stream.encode(av.VideoFrame.from_ndarray(picture)), *stream.encode()])
    (video,) = hm.open_dataset(tmp_path)
    assert (video.width, video.height) == (32, 48) and video.false_color(0)[:20].min() > 240


@pytest.mark.parametrize(
    ("name", "options"), [("a.mp4", {}), ("a.mp4", {"movflags": "faststart"}), ("a.avi", {}), ("a.mkv", {})]
)
@pytest.mark.parametrize("kept", [0, 0.75])
def test_a_cut_off_video_is_refused(tmp_path, name, options, kept):
    path = write_movie(tmp_path / name, FRAMES, **options)
    path.write_bytes(path.read_bytes()[: int(path.stat().st_size * kept)])
    with pytest.raises(hm.DataError, match=f"{name}: .*copy"):
        len(hm.open_dataset(path)[0])


def test_two_videos_of_one_title_are_not_taken_for_one(tmp_path):
    write_movie(tmp_path / "monday/take.mp4", 2)
    write_movie(tmp_path / "friday/take.mp4", 3)
    write_movie(tmp_path / "friday/walk.mp4", 4)
    data = hm.open_dataset(tmp_path)
    assert len(data["walk"]) == 4
    with pytest.raises(hm.DataError, match=r"take\.mp4: this video is also at"):
        len(data["take"])


def test_frames_taken_from_a_video_file_win_over_it(tmp_path):
    write_movie(tmp_path / "walk.mp4", 2)
    write(tmp_path / "walk", Known().pictures() | Known().truth())
    (video,) = hm.open_dataset(tmp_path)
    assert video.amodal_boxes.shape == (3, 4)


@pytest.mark.parametrize(
    ("codec", "encoding"),
    [
        ("libx264", {"x264-params": "open-gop=1:bframes=3:b-adapt=0:scenecut=0"}),
        ("libx264", {"x264-params": "intra-refresh=1:scenecut=0"}),
        ("mpeg4", {"bf": "2"}),
    ],
)
def test_a_jump_finds_a_frame_that_depends_on_ones_before_its_key_frame(tmp_path, codec, encoding):
    path = write_movie(tmp_path / "a.mp4", FRAMES, codec, encoding)
    (in_order,) = hm.open_dataset(path)
    pictures = list(map(in_order.false_color, range(FRAMES)))
    for index in range(40, 53):
        (video,) = hm.open_dataset(shutil.copy(path, tmp_path / f"{index}.mp4"))
        assert np.array_equal(video.false_color(index), pictures[index])


def test_a_recording_that_changes_resolution_keeps_its_first(tmp_path):
    with av.open(tmp_path / "a.mkv", "w") as container:
        stream = container.add_stream("mjpeg", 25, width=48, height=32)
        stream.codec_context.pix_fmt = "yuvj420p"
        for index, shape in enumerate([(32, 48, 3), (16, 24, 3)]):
            packet = av.Packet(encoded(np.full(shape, 3 * index, np.uint8), "JPEG"))
            packet.stream, packet.pts, packet.dts, packet.time_base = stream, index, index, Fraction(1, 25)
            container.mux(packet)
    (video,) = hm.open_dataset(tmp_path)
    assert video.false_color(1).shape == (32, 48, 3) and shown(video, 1) == 1
