"""The numbered image files of one video, however deep they were unpacked."""

import re
from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass

from hotc_modal.box_files import box_text, check_file_size
from hotc_modal.errors import DataError
from loaders.limits import check_length
from loaders.places import Listing, Place

LABEL_FOLDERS = ("masks", "annotations")
TRUTH_FILES = ("groundtruth_rect.txt", "groundtruth.txt")
_MAX_NESTING = 4
_FRAME_NAME = re.compile(r"(|.*\D)(\d{1,18})(\.(?:jpe?g|png|bmp|tiff?|webp))", re.IGNORECASE | re.ASCII)
_MISSING = "restore the frames, and unpack a download's parts into one folder"


@dataclass(frozen=True)
class FrameFiles:
    """Files named `<prefix><number><suffix>`. Evenly numbered ones take no memory per frame."""

    place: Place
    prefix: str
    suffix: str
    digits: int
    numbers: Sequence[int]

    def __len__(self) -> int:
        return len(self.numbers)

    def name(self, index: int) -> str:
        """Give a frame's file name."""
        return f"{self.prefix}{self.numbers[index]:0{self.digits}d}{self.suffix}"

    def source(self, index: int) -> str:
        """Give a frame's path, for messages."""
        return f"{self.place}/{self.name(index)}"

    def read(self, index: int) -> bytes:
        """Give a frame's file as it is stored."""
        return self.place.read(self.name(index))

    def stamps(self) -> tuple[tuple[int, int], ...]:
        """Give each file's size and a number that changes when the file does."""
        return self.place.stamps(map(self.name, range(len(self))))

    def check_complete(self, strided: bool) -> None:
        """Refuse a gap in the numbers. With `strided`, frames may have been taken at even steps."""
        steps = {later - earlier for earlier, later in zip(self.numbers, self.numbers[1:], strict=False)}
        step = min(steps) if strided and len(self) > 2 else 1
        if steps - {step}:
            last = next(index for index in range(len(self)) if self.numbers[index + 1] - self.numbers[index] != step)
            raise DataError(
                f"{self.place}: frame {self.numbers[last] + step} is missing after {self.name(last)}; {_MISSING}"
            )

    def check_start(self) -> None:
        """Refuse numbers that start late."""
        if self.numbers[0] > 1:
            raise DataError(f"{self.place}: the frames before {self.name(0)} are missing; {_MISSING}")


def is_frame_name(name: str) -> bool:
    """Tell whether a file is named like a frame."""
    return _FRAME_NAME.fullmatch(name) is not None


def numbered_files(place: Place, names: Iterable[str]) -> FrameFiles | None:
    """Give the series of frames among `names`. A lone image named otherwise, such as a preview, is not part of it."""
    parts = [match.groups() for match in map(_FRAME_NAME.fullmatch, names) if match]
    if not parts:
        return None
    ((prefix, suffix), count), *others = Counter((part[0], part[2]) for part in parts).most_common()
    for (other_prefix, other_suffix), other_count in others:
        if other_count > 1 or count == 1 or other_prefix == prefix:
            raise DataError(
                f"{place}: holds frames named both {prefix}N{suffix} and {other_prefix}N{other_suffix}; keep one series"
            )
    check_length(count, place)
    written = [part[1] for part in parts if part[0] == prefix]
    digits = min(map(len, written))
    if odd := next((number for number in written if len(number) > digits and number[0] == "0"), None):
        raise DataError(f"{place}: {prefix}{odd}{suffix} is padded unlike other frames; number them all one way")
    numbers = sorted(map(int, written))
    run = range(numbers[0], numbers[-1] + 1)
    return FrameFiles(place, prefix, suffix, digits, run if len(run) == count else tuple(numbers))


@dataclass(frozen=True)
class FrameFolder:
    """A video's frames, and the other files and folders on the way down to them, by lower-case name."""

    frames: FrameFiles
    beside: dict[str, tuple[Place, str]]


def beside_frames(place: Place, listing: Listing) -> dict[str, tuple[Place, str]]:
    """Index the text files and folders of a listing by lower-case name."""
    texts = [name for name in listing.files if name.endswith((".txt", ".TXT", ".json"))]
    return {name.lower(): (place, name) for name in texts + listing.folders}


def read_beside(beside: dict[str, tuple[Place, str]], *names: str) -> tuple[str, str] | None:
    """Give the text and the path of the first of these files that exists."""
    for place, name in (beside[name] for name in names if name in beside):
        check_file_size(place.stamps([name])[0][0], source := f"{place}/{name}")
        return box_text(place.read(name), source), source
    return None


def find_frames(top: Place) -> FrameFolder:
    """Go down from a video's folder or zip, through `img/`, `<title>/` and the like, to its frames."""
    place = top
    beside: dict[str, tuple[Place, str]] = {}
    for _ in range(_MAX_NESTING):
        listing = place.list()
        beside |= beside_frames(place, listing)
        if "img" not in listing.folders and (frames := numbered_files(place, listing.files)):
            return FrameFolder(frames, beside)
        below = [name for name in listing.folders if name.lower() not in LABEL_FOLDERS]
        below = [name for name in below if name in ("img", top.name)] or below
        if len(below) > 1:
            raise DataError(f"{place}: the frames could be in {' or '.join(sorted(below)[:3])}; keep one folder")
        if not below:
            break
        place = place.folder(below[0])
    raise DataError(f"{top}: holds no numbered frames such as 0001.jpg; download or unpack it again")
