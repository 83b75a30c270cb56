"""What `import` and `export` share: reading masks from any source, a review project included."""

from collections import Counter
from collections.abc import Iterable, Iterator
from dataclasses import replace
from pathlib import Path

from annotator.exchange import project_root, read_project
from annotator.project import is_project
from annotator.records import joined
from hotc_modal.errors import HotcError, NotFoundError
from hotc_modal.names import split_name
from hotc_modal.sensors import Sensor
from hotc_modal.terminal import console
from loaders.dataset import Dataset
from loaders.formats.drafts import ImportOptions
from loaders.formats.sources import Listed, list_source, read_listed
from loaders.options import open_from_options, parse_names
from loaders.release.annotations import UNLABELLED, VideoAnnotations


def open_imagery(root: Path | None, project: Path, sensor: str | None, mosaic_offset: str | None) -> Dataset | None:
    """Open `--data`, or else the imagery of `project` if that is a project."""
    if root is None and is_project(project) and (root := project_root(project)) and not root.exists():
        console(stderr=True).print(f"{root} has gone, so its boxes and checksums are not added; give it with --data")
        return None
    return open_from_options(root, sensor=sensor, mosaic_offset=mosaic_offset) if root else None


def read_source(
    source: str,
    data: Dataset | None,
    options: ImportOptions,
    *,
    split: str | None,
    videos: list[str] | None,
    sensor: str | None,
    include_unreviewed: bool = False,
) -> Iterator[VideoAnnotations]:
    """Read the chosen videos. `split` also chooses the imagery's, for masks that name no split."""
    if is_project(Path(source)):
        listed = [Listed.of(video, lambda video, _: video) for video in read_project(source, include_unreviewed)]
    else:
        listed = list_source(source, options)
    if split:
        data = data.select(split=split) if data else None
        listed = [item for item in listed if item.split == split or (data and not item.split and _is_in(item, data))]
    if sensor:
        listed = [item for item in listed if split_name(item.name)[0] in (None, Sensor(sensor))]
    if names := parse_names(videos):
        known = [item.name for item in listed]
        if unknown := [name for name in names if name not in known]:
            raise NotFoundError(f"{source}: has no video {unknown[0]!r}; it has {', '.join(known[:5]) or 'none'}")
        listed = [item for item in listed if item.name in names]
    if not listed:
        remedy = "check --split and --sensor" if split or sensor else "propose or draw some first"
        raise NotFoundError(f"{source}: has no masks to take; {remedy}")
    return read_listed(listed, source, data, options.progress)


def _is_in(item: Listed, data: Dataset) -> bool:
    return any(item.name in (video.name, video.title) for video in data)


def with_terms(
    videos: Iterable[VideoAnnotations], annotation_only: list[str] | None, license: str | None, credit: str | None
) -> Iterator[VideoAnnotations]:
    """Mark splits as annotation-only, and state a licence. A credit is added to the one that the labels have."""
    barred = set(parse_names(annotation_only) or ())
    unmet = set(barred)
    for video in videos:
        unmet -= {video.split}
        changes = {
            "annotation_only": video.annotation_only or video.split in barred,
            "license": (license and license.lower()) or video.license,
            "credit": joined(video.credit, credit),
        }
        yield replace(video, **changes) if barred or license or credit else video  # type: ignore[arg-type]
    if unmet:
        raise HotcError(f"--annotation-only names {min(unmet)!r}, but no video is in that split; check the name")


class Tally:
    """Counts what passes through, for the line that ends a command."""

    def __init__(self) -> None:
        self.videos = 0
        self.statuses: Counter[str] = Counter()

    def __call__(self, videos: Iterable[VideoAnnotations]) -> Iterator[VideoAnnotations]:
        for video in videos:
            self.videos += 1
            self.statuses.update(frame.status for frame in video.frames)
            yield video

    def __str__(self) -> str:
        ordered = sorted(self.statuses.items(), key=lambda item: item[0] == UNLABELLED)
        return f"Videos: {self.videos:,}. Frames: {', '.join(f'{count:,} {status}' for status, count in ordered)}."
