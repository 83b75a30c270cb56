import shutil

import av
import numpy as np
import pytest
from PIL import Image

import hotc_modal as hm
from tracker.runs import overlay


def count(picture, colour):
    return int((np.asarray(picture) == colour).all(-1).sum())


def test_the_video_is_what_browsers_play_and_holds_every_tracked_frame(track, cli, out, tmp_path):
    track("--max-frames", 4)
    path = tmp_path / "new: folder" / "overlay.mp4"
    assert cli("render", out, "--out", path).status == 0
    with av.open(str(path)) as container:
        stream = container.streams.video[0]
        assert (stream.codec_context.name, stream.codec_context.pix_fmt) == ("h264", "yuv420p")
        assert len(list(container.decode(stream))) == 3 * 4
    assert 0 < path.read_bytes().index(b"moov") < path.read_bytes().index(b"mdat")


def test_boxes_and_masks_are_drawn_where_they_are(tree):
    video = hm.open_dataset(tree)[0]
    mask = np.zeros((32, 48), bool)
    mask[12:18, 22:28] = True
    colour = overlay.COLOURS[0]
    layer = overlay.Layer("a", colour, np.array([[20.0, 10, 10, 12]]), [mask])
    plain, drawn = (np.asarray(overlay.draw_frame(video, 0, it, (480, 320))) for it in ([], [layer]))
    assert hm.boxes.from_mask((drawn == colour).all(-1)).tolist() == [198, 98, 104, 124]
    changed = (plain != drawn).any(-1)[100:220, 200:300]
    np.testing.assert_allclose(hm.boxes.from_mask(changed), [15, 15, 70, 70], atol=2)


def test_a_sheet_shows_the_truth_and_each_run_even_where_they_agree(track, cli, out, names, tmp_path):
    track()
    path = tmp_path / "sheet.png"
    cli("render", out, out / "submission.csv", "--out", path, "--videos", names[0], "--stills", 1)
    still = np.asarray(Image.open(path))[overlay.CAPTION_HEIGHT :]
    assert all(count(still, colour) > 80 for colour in (overlay.TRUTH_COLOUR, *overlay.COLOURS[:2]))


def test_tracks_in_memory_draw_as_their_folder_does(track, tree, out, tmp_path):
    track()
    run, video = hm.open_run(out), hm.open_dataset(tree)[1]
    forms = (out, run, dict(run), list(run.values()), run[video.name], run[video.name].boxes)
    *same, bare = (hm.render({"a": form}, video, tmp_path / "sheet.png").read_bytes() for form in forms)
    assert len(set(same)) == 1
    assert bare != same[0]  # It has no masks.


def test_a_moved_source_is_asked_for(track, cli, tree, out, tmp_path):
    track()
    moved = shutil.move(tree, tmp_path / "moved")
    assert "give --source" in cli("render", out, "--out", tmp_path / "a.jpg").error
    assert cli("render", out, "--out", tmp_path / "a.jpg", "--source", moved).status == 0


@pytest.mark.parametrize(
    ("frames", "size", "seed", "message"),
    [(4, (48, 32), 0, "6 boxes for the 4 frames"), (6, (64, 32), 0, "are 48x32, but"), (6, (48, 32), 5, "no result")],
)
def test_other_videos_than_were_tracked_are_refused(track, cli, out, tmp_path, frames, size, seed, message):
    track()
    other = hm.simulate(tmp_path / "other", 1, frames, seed, size=size, split="ranking" if seed else "validation")
    assert message in cli("render", out, "--out", tmp_path / "drawn" / "a.mp4", "--source", other).error
    assert not list(tmp_path.glob("drawn/*"))


def test_the_source_video_is_never_overwritten(track, cli, out, tmp_path):
    track("--max-frames", 1)
    movie = tmp_path / "clip.mp4"
    cli("render", out, "--out", movie)
    cli("track", movie, "--out", tmp_path / "again", "--box", "9,9,50,50")
    before = movie.read_bytes()
    assert "is the source video" in cli("render", tmp_path / "again", "--out", movie).error
    assert "end the name in .mp4" in cli("render", tmp_path / "again", "--out", tmp_path / "a.gif").error
    assert movie.read_bytes() == before
