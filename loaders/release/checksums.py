"""Checksums that tie a mask to the frame it was drawn on, and the test that labels fit a video."""

from collections.abc import Callable, Iterable, Iterator, Sequence

from loaders.release.layout import sha256
from loaders.video import Video


def _picture_file(video: Video, index: int) -> bytes | None:
    return video.imagery.stored_picture(index)


def _cube(video: Video, index: int) -> bytes | None:
    return video.cube(index).astype("<u2").tobytes() if video.has_cubes else None


# The file comes first: hashing it needs no decoding, whose result differs from one JPEG library to another.
_CONTENTS: dict[str, Callable[[Video, int], bytes | None]] = {"file": _picture_file, "cube": _cube}


def frame_checksum(video: Video, index: int) -> str | None:
    """Give `file:<SHA-256>` of the false-colour file, or `cube:<SHA-256>` of the cube where there are mosaics only.

    A tree, its zips and its packed cache give the same. A video file has none, as players decode it differently.
    """
    for kind, read in _CONTENTS.items():
        if (content := read(video, index)) is not None:
            return f"{kind}:{sha256(content)}"
    return None


def matches(video: Video, index: int, checksum: str | None) -> bool | None:
    """Tell whether a frame has this checksum. None if there is none, or the imagery lacks what it was taken of."""
    kind, _, digest = (checksum or "").partition(":")
    content = _CONTENTS[kind](video, index) if kind in _CONTENTS else None
    return None if content is None else sha256(content) == digest


def misalignments(
    video: Video, size: tuple[int, int], checksums: Sequence[str | None], frames: Iterable[int] | None = None
) -> Iterator[str]:
    """Say how labels of this `(width, height)`, with a checksum or None for each frame, do not fit `video`.

    Only the checksums of `frames` are compared: by default the first, middle and last that there are.
    """
    remedy = "use the imagery that they were drawn on, including the organisers' update folder"
    if len(checksums) != len(video):
        yield f"{video.name} has {len(video)} frames, but its annotations have {len(checksums)}; {remedy}"
    elif size != (video.width, video.height):
        sizes = f"{video.name} is {video.width}x{video.height}, but its masks are {size[0]}x{size[1]}"
        yield f"{sizes}; {remedy}, with any --sensor and --mosaic-offset that it was opened with"
    else:
        if frames is None:
            known = [index for index, checksum in enumerate(checksums) if checksum]
            frames = sorted({known[0], known[len(known) // 2], known[-1]}) if known else []
        if wrong := [index for index in frames if matches(video, index, checksums[index]) is False]:
            shown = ", ".join(map(str, wrong[:5])) + (f" and {len(wrong) - 5} more" if len(wrong) > 5 else "")
            yield f"{video.name}: the checksum of frame {shown} is not the one in its annotations; {remedy}"


def is_own(checksum: str | None) -> bool:
    """Tell our checksums from another program's, which cannot be verified."""
    return (checksum or "").partition(":")[0] in _CONTENTS
