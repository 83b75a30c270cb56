"""Noticing that a packed video's source has changed."""

import hashlib
from collections.abc import Callable
from functools import cached_property
from pathlib import Path

from hotc_modal.errors import DataError, describe
from hotc_modal.sensors import Sensor
from loaders.file_imagery import FileImagery
from loaders.file_labels import FileLabels
from loaders.packed.manifest import Entry, Origin
from loaders.video import Video

FindVideos = Callable[[Path, str | None, Sensor | None, tuple[int, int] | None], list[Video]]


def digests(video: Video) -> dict[str, str]:
    """Digest each part that the video has, decoding nothing.

    They are kept apart because deleting a part, such as the mosaics, to free the disk does not make a cache stale.
    """
    imagery, labels = video.imagery, video.labels
    parts: dict[str, object] = {"attributes": video.attributes or None}
    for name, values in (("boxes", labels.written_boxes), ("initial box", labels.init_box)):
        parts[name] = None if values is None else values.astype("<f8").tobytes()
    if isinstance(imagery, FileImagery):
        parts["false colour"] = imagery.pictures and imagery.pictures.stamps()
        parts["mosaics"] = imagery.mosaics and (imagery.mosaics.stamps(), imagery.offset)
    else:
        parts["frames"] = imagery.fingerprint()
    if isinstance(labels, FileLabels) and labels.mask_files:
        parts["masks"] = (labels.mask_files[0].stamps(), list(labels.mask_files[1]))
    return {name: hashlib.sha256(repr(part).encode()).hexdigest()[:16] for name, part in parts.items() if part}


def changed_parts(source: dict[str, str], packed: dict[str, str]) -> list[str]:
    """Name the parts that are new or different in the source."""
    return [name for name, digest in source.items() if packed.get(name) != digest]


class Source:
    """Where some of a cache's videos of one split came from. It is searched once, when the first of them is read."""

    def __init__(self, origin: Origin, split: str | None, find: FindVideos) -> None:
        self._origin, self._split, self._find = origin, split, find

    def __reduce__(self) -> tuple:
        return Source, (self._origin, self._split, self._find)

    def check_unchanged(self, entry: Entry, packed: dict[str, str], path: Path) -> None:
        """Refuse a stale file. A cache whose source has gone is the only copy, and is trusted."""
        try:
            video = self._videos.get((entry.sensor, entry.title))
            changed = changed_parts(digests(video), packed) if video else []
        except (DataError, OSError) as error:
            raise DataError(
                f"{path}: its source can no longer be read, so move that away to use the cache as it is, "
                f"or mend it: {describe(error)}"
            ) from None
        if changed:
            raise DataError(
                f"{path}: stale, as its source in {self._origin.root} has changed ({', '.join(changed)}); "
                "run `hotc-modal pack` again"
            )

    @cached_property
    def _videos(self) -> dict[tuple[Sensor | None, str], Video]:
        root = Path(self._origin.root)
        try:
            root.stat()
        except OSError:  # Also another user's folder, on a machine that the cache was copied to.
            return {}
        found = self._find(root, self._split, self._origin.sensor, self._origin.mosaic_offset)
        return {(video.sensor, video.title): video for video in found if video.split == self._split}
