"""Where `import` and `export` take masks from, a review project included, and the imagery that goes with them."""

from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass
from itertools import chain
from pathlib import Path

from annotator.exchange import read_video
from annotator.imagery import last_places, merged, open_imagery
from annotator.project import Project, is_project, video_key
from hotc_modal.errors import DataError, HotcError, NotFoundError
from hotc_modal.names import split_name
from hotc_modal.sensors import Sensor
from loaders.dataset import Dataset
from loaders.formats.drafts import ImportOptions
from loaders.formats.imagery import annotations_of
from loaders.formats.sources import Listed, list_source, read_listed
from loaders.options import parse_names
from loaders.release.annotations import VideoAnnotations


@dataclass(frozen=True)
class Source:
    """A source, with the command's options as they were typed."""

    location: str
    options: ImportOptions
    data: Path | None
    split: str | None
    videos: list[str] | None
    sensor: str | None
    mosaic_offset: str | None
    include_unreviewed: bool = False

    @property
    def project(self) -> Path | None:
        """The source's path, if it is a review project."""
        return Path(self.location) if is_project(Path(self.location)) else None

    def read(self) -> Iterator[VideoAnnotations]:
        """Read the chosen videos. A project's are checked against the imagery that each was last opened with."""
        if self.data or not self.project:
            data = self._open(self.data, self.project) if self.data else None
            return self._read(self._chosen(self._tree(None) if self.sensor else None, data), data)
        listed = self._chosen(None, None)
        places, lost = last_places(self.project, self.sensor, self.mosaic_offset, map(video_key, listed))
        placed = [item for item in listed if video_key(item) not in lost]
        bare = [item for item in listed if video_key(item) in lost]
        return chain(self._read(placed, merged(places)), self._read(bare, None))

    def read_for(self, project: Path) -> tuple[list[VideoAnnotations], list[Dataset]]:
        """Read all the chosen videos, so that a bad one stops an import before any is added. Give their imagery too."""
        tree = self._tree(project)
        places = self._places(project, tree)
        data = merged(places)
        return list(self._read(self._chosen(tree, data), data)), places

    def _places(self, project: Path, tree: Dataset | None) -> list[Dataset]:
        if self.data:
            return [self._open(self.data, project if is_project(project) else self.project)]
        if tree:
            return [tree]
        for known in (project, self.project):
            if known and is_project(known) and (places := last_places(known, self.sensor, self.mosaic_offset)[0]):
                return places
        raise HotcError(f"{project}: a project needs the frames that the masks belong to; add --data IMAGERY")

    def _open(self, root: Path, project: Path | None) -> Dataset:
        return open_imagery(root, project, self.sensor, self.mosaic_offset)

    def _tree(self, project: Path | None) -> Dataset | None:
        """Open the source as imagery, if it keeps masks beside its frames. A folder of masks alone does not."""
        with suppress(DataError):
            tree = self._open(Path(self.location), project)
            for video in tree:
                with suppress(DataError):
                    if video.labelled.any():
                        return tree
        return None

    def _list(self, tree: Dataset | None) -> list[Listed]:
        if self.project:
            project = Project(self.project)

            def listed(key: str, name: str, split: str | None) -> Listed:
                return Listed(name, split, lambda _: read_video(project, key, self.include_unreviewed))

            return [listed(key, row["name"], row["split"]) for key, row in project.videos("masked").items()]
        if tree and not self.options.format and self.options.target is None:
            # `list_source` would take raw mosaics for pictures, since it knows of no sensor.
            return [Listed.of(video, lambda video, _: annotations_of(video)) for video in tree if video.labelled.any()]
        return list_source(self.location, self.options)

    def _chosen(self, tree: Dataset | None, data: Dataset | None) -> list[Listed]:
        listed = self._list(tree)
        if self.split:
            # Masks that name no split are in the one that their imagery is in.
            inside = {name for video in self._in_split(data) or () for name in (video.name, video.title)}
            listed = [item for item in listed if item.split == self.split or (not item.split and item.name in inside)]
        if self.sensor:
            listed = [item for item in listed if split_name(item.name)[0] in (None, Sensor(self.sensor))]
        if names := parse_names(self.videos):
            known = [item.name for item in listed]
            if unknown := [name for name in names if name not in known]:
                examples = ", ".join(known[:5]) or "none"
                raise NotFoundError(f"{self.location}: has no video {unknown[0]!r}; it has {examples}")
            listed = [item for item in listed if item.name in names]
        if not listed:
            remedy = "check --split and --sensor" if self.split or self.sensor else "propose or draw some first"
            raise NotFoundError(f"{self.location}: has no masks to take; {remedy}")
        return listed

    def _in_split(self, data: Dataset | None) -> Dataset | None:
        return data and data.select(split=self.split)

    def _read(self, listed: list[Listed], data: Dataset | None) -> Iterator[VideoAnnotations]:
        return read_listed(listed, self.location, self._in_split(data), self.options.progress) if listed else iter(())
