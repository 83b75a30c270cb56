"""Overlay videos and contact sheets of one or several trackers' results."""

import os
from collections.abc import Callable, Iterable, Iterator, Mapping
from itertools import cycle
from pathlib import Path
from typing import Any

import av
import numpy as np
from PIL import Image

from hotc_modal import terminal
from hotc_modal.errors import DataError, HotcError
from hotc_modal.files import StrPath, atomic_path
from loaders.dataset import Dataset
from loaders.video import Video
from tracker.runs import overlay
from tracker.runs.folder import SETTINGS_FILE, Run, open_run
from tracker.runs.overlay import CAPTION_HEIGHT, Layer
from tracker.scoring.matching import listed, match_names
from tracker.scoring.sources import Boxes, open_source
from tracker.track import Track

MAX_SHEET_HEIGHT = 60_000  # JPEG stops at 65,535.
_VIDEO_WIDTHS = (768, 1920)
_VIDEO_HEIGHT = 1080
_STILL_SIDE = 400
_COLUMNS = 4
_GAP = 2

Scene = tuple[Video, list[Layer]]


def render(
    results: Mapping[str, Boxes],
    videos: Video | Iterable[Video],
    out: StrPath,
    *,
    fps: int = 25,
    stills: int = 8,
    progress: bool = False,
) -> Path:
    """Draw results over each video that has one, with the truth where there is some, and return the file's path.

    Args:
        results: By label, anything that `evaluate` scores. Run folders and tracks show their masks too.
        videos: A `Video`, a `Dataset` or a list.
        out: An `.mp4` plays the videos one after another. A `.png` or `.jpg` is a contact sheet.
        fps: Frames a second in the video.
        stills: Evenly spaced frames of each video in the sheet.
    """
    path = Path(out).expanduser()
    if path.suffix.lower() not in (".mp4", ".png", ".jpg", ".jpeg"):
        raise HotcError(f"{path}: cannot tell what to write; end the name in .mp4, or in .png or .jpg for a sheet")
    if not (1 <= fps <= 240 and stills >= 1):
        raise HotcError(f"fps is {fps} and stills is {stills}; give 1 to 240 frames a second, and at least 1 still")
    if isinstance(videos, Dataset) and videos.root and path.exists() and path.samefile(videos.root):
        raise HotcError(f"{path}: is the source video; choose another --out")
    scenes = _scenes(results, Dataset([videos] if isinstance(videos, Video) else videos))
    if path.suffix.lower() == ".mp4":
        with terminal.progress("Rendering", sum(map(_length, scenes)), progress) as advance:
            _write_video(scenes, path, fps, advance)
    else:
        with terminal.progress("Rendering", len(scenes), progress) as advance:
            _write_sheet(scenes, path, stills, advance)
    return path


def _scenes(results: Mapping[str, Boxes], videos: Dataset) -> list[Scene]:
    if isinstance(results, Run) or not isinstance(results, Mapping) or not results:
        raise HotcError('give the results by label, as in render({"hyperdam": run}, videos, out)')
    drawn: dict[str, list[Layer]] = {name: [] for name in videos.names}
    for (label, given), colour in zip(results.items(), cycle(overlay.COLOURS)):
        for name, layer in _layers(label, colour, given, videos):
            if len(layer.boxes) > len(videos[name]):
                raise DataError(
                    f"{label}: {len(layer.boxes)} boxes for the {len(videos[name])} frames of {name}; "
                    "give the source that was tracked"
                )
            drawn[name].append(layer)
    return [(videos[name], [*_truth(videos[name]), *layers]) for name, layers in drawn.items() if layers]


def _layers(label: str, colour: overlay.Colour, given: Boxes, videos: Dataset) -> Iterator[tuple[str, Layer]]:
    if tracks := _tracks(given):
        for name, position in _match(videos, names := list(tracks), label).items():
            track = tracks[names[position]]
            yield name, Layer(label, colour, track.boxes, track.masks)
    else:
        source = open_source(given, label)
        for name, position in _match(videos, [entry.label for entry in source.entries], label, source.lone).items():
            yield name, Layer(label, colour, source.entries[position].read())


def _tracks(given: Any) -> Mapping[str, Track]:
    """Give the tracks in `given`, or none where it holds boxes alone."""
    if isinstance(given, str | os.PathLike):
        return open_run(given) if Path(given, SETTINGS_FILE).expanduser().is_file() else {}
    if isinstance(given, Mapping):
        return given if isinstance(given, Run) or all(isinstance(it, Track) for it in given.values()) else {}
    items = given if isinstance(given, list | tuple) else [given]
    return {item.name: item for item in items if isinstance(item, Track)}


def _match(videos: Dataset, labels: list[str], origin: str, lone: bool = False) -> dict[str, int]:
    if found := match_names(list(dict.fromkeys(videos.names)), labels, origin):
        return found
    if lone and len(videos) == 1:
        return {videos[0].name: 0}
    raise DataError(f"{origin}: has no result for {listed(videos.names)}; give the source that was tracked")


def _truth(video: Video) -> list[Layer]:
    rows = video.amodal_boxes
    return [] if rows is None else [Layer("truth", overlay.TRUTH_COLOUR, rows)]


def _length(scene: Scene) -> int:
    """A run that was cut short is shown only as far as it goes."""
    return max(len(layer.boxes) for layer in scene[1] if layer.colour != overlay.TRUTH_COLOUR)


def _fitted(video: Video, width: int, height: int) -> tuple[int, int]:
    scale = min(width / video.width, height / video.height)
    return max(1, round(video.width * scale)), max(1, round(video.height * scale))


def _write_video(scenes: list[Scene], path: Path, fps: int, advance: Callable[[int], None]) -> None:
    width = int(np.clip(max(video.width for video, _ in scenes), *_VIDEO_WIDTHS)) // 2 * 2
    sizes = [_fitted(video, width, _VIDEO_HEIGHT) for video, _ in scenes]
    height = (CAPTION_HEIGHT + max(size[1] for size in sizes) + 1) // 2 * 2
    # Browsers play only 4:2:0, which needs even sides. With the index first they start before the download ends.
    with (
        atomic_path(path.absolute()) as scratch,
        av.open(str(scratch), "w", format="mp4", options={"movflags": "+faststart"}) as container,
    ):
        stream = container.add_stream("libx264", fps, options={"preset": "veryfast", "crf": "20"})
        encoder = stream.codec_context
        encoder.width, encoder.height, encoder.pix_fmt = width, height, "yuv420p"
        for (video, layers), size in zip(scenes, sizes, strict=True):
            canvas = Image.new("RGB", (width, height), overlay.BACKGROUND)
            canvas.paste(overlay.draw_caption(video, layers, width))
            for index in range(_length((video, layers))):
                canvas.paste(overlay.draw_frame(video, index, layers, size), ((width - size[0]) // 2, CAPTION_HEIGHT))
                container.mux(stream.encode(av.VideoFrame.from_ndarray(np.asarray(canvas), "rgb24")))
                advance(1)
        container.mux(stream.encode())


def _write_sheet(scenes: list[Scene], path: Path, stills: int, advance: Callable[[int], None]) -> None:
    sizes = [_fitted(video, _STILL_SIDE, _STILL_SIDE) for video, _ in scenes]
    picks = [np.linspace(0, length - 1, min(stills, length)).round().astype(int) for length in map(_length, scenes)]
    heights = [
        CAPTION_HEIGHT + -(-len(frames) // _COLUMNS) * (size[1] + _GAP)
        for frames, size in zip(picks, sizes, strict=True)
    ]
    if sum(heights) > MAX_SHEET_HEIGHT:
        raise HotcError(f"{path}: would be over {MAX_SHEET_HEIGHT:,} pixels tall; ask for fewer --videos or --stills")
    sheet = Image.new("RGB", (_COLUMNS * (_STILL_SIDE + _GAP) - _GAP, sum(heights)), overlay.BACKGROUND)
    top = 0
    for (video, layers), size, frames, height in zip(scenes, sizes, picks, heights, strict=True):
        sheet.paste(overlay.draw_caption(video, layers, sheet.width), (0, top))
        for position, index in enumerate(frames.tolist()):
            row, column = divmod(position, _COLUMNS)
            corner = column * (_STILL_SIDE + _GAP), top + CAPTION_HEIGHT + row * (size[1] + _GAP)
            sheet.paste(overlay.draw_frame(video, index, layers, size), corner)
        top += height
        advance(1)
    with atomic_path(path) as scratch:
        sheet.save(scratch, quality=92, compress_level=3)
