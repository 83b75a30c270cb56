"""Finding every problem in a dataset. Each is one line with the file, the cause and the remedy."""

from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from functools import partial

from hotc_modal import boxes
from hotc_modal.box_tables import read_table
from hotc_modal.errors import DataError, noting
from hotc_modal.terminal import progress
from loaders.dataset import Dataset
from loaders.opening import SAMPLE_FILES, find_beside
from loaders.video import Video


def dataset_problems(data: Dataset, threads: int, show_progress: bool = False) -> Iterator[str]:
    """Decode every frame and mask, and compare the videos with their boxes and the sample submission."""
    readable = []
    for video in data:
        problems: list[str] = []
        with noting(problems):
            len(video)
            readable.append(video)
        yield from problems
    yield from _missing_halves(readable)
    yield from _sample_problems(Dataset(readable, data.root))
    pool = ThreadPoolExecutor(threads)
    try:
        with progress("Checking frames", sum(map(len, readable)), show_progress) as advance:
            for video in readable:
                problems = _label_problems(video)
                for found in pool.map(partial(_frame_problems, video), range(len(video))):
                    problems += found
                    advance(1)
                yield from dict.fromkeys(problems)  # A bad first frame or mask folder fails every frame alike.
    finally:
        pool.shutdown(cancel_futures=True)


def _frame_problems(video: Video, index: int) -> list[str]:
    reads: list[Callable[[int], object]] = [video.mask]
    reads += [] if video.derived_false_color else [video.false_color]
    reads += [video.cube] if video.has_cubes else []
    problems: list[str] = []
    for read in reads:
        with noting(problems):
            read(index)
    return problems


def _label_problems(video: Video) -> list[str]:
    problems: list[str] = []
    with noting(problems):
        if (first := video.init_box) is not None:
            boxes.check_prompt(first, video.width, video.height, video.name)
        elif video.sensor and video.split:
            raise DataError(f"{video.name}: has no initial box; restore its init_rect.txt or groundtruth_rect.txt")
    with noting(problems):
        if (truth := video.amodal_boxes) is not None:
            inside = boxes.present(boxes.clip(truth, video.width, video.height))
            # A target can leave the frame, but most of a video outside it means other coordinates.
            if inside.sum() < boxes.present(truth).sum() / 2:
                raise DataError(
                    f"{video.name}: most of its boxes lie outside the {video.width}x{video.height} frame; "
                    "give pixels of the cube, not the mosaic"
                )
    return problems


def _missing_halves(videos: list[Video]) -> Iterator[str]:
    """Leaving out a whole folder of mosaics or pictures is a choice; a gap in one is an unfinished download."""
    whole = {(video.split, video.sensor) for video in videos if video.has_cubes and not video.derived_false_color}
    for video in videos:
        if (video.split, video.sensor) in whole and (video.derived_false_color or not video.has_cubes):
            half = "false-colour frames" if video.has_cubes else "mosaics"
            yield f"{video.name}: has no {half}, unlike the videos beside it; download them"


def _sample_problems(data: Dataset) -> list[str]:
    """Where the truth is withheld, only the sample submission shows that a video's last frames are missing."""
    problems: list[str] = []
    counted: dict[str, list[int]] = {}
    for video in data:
        if video.sensor and video.split != "training":
            counted.setdefault(video.name, []).append(len(video))
    if counted and data.root and (path := find_beside(data.root, SAMPLE_FILES)):
        with noting(problems):
            for name, rows in read_table(path).rows.items():
                if (lengths := counted.get(name)) and len(rows) not in lengths:
                    problems.append(f"{name}: has {lengths[0]} frames, but {path} lists {len(rows)}; download it again")
    return problems
