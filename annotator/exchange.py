"""Between a project and the annotations that importers and exporters handle."""

import io
import tempfile
import zipfile
from collections.abc import Iterable
from functools import partial

from annotator.drawing import draw, map_frames
from annotator.project import Project
from annotator.records import Entry, Status
from hotc_modal.errors import HotcError
from hotc_modal.files import StrPath
from hotc_modal.terminal import progress
from loaders.dataset import Dataset
from loaders.release.annotations import IMPORTED, FrameAnnotation, VideoAnnotations
from loaders.release.joining import Counterparts
from loaders.release.writer import write_release
from loaders.video import Video


def read_video(project: Project, key: str, include_unreviewed: bool = False) -> VideoAnnotations:
    """Give one video's masks. A frame that nobody reviewed is unlabelled unless `include_unreviewed`."""
    with project.read(key) as ledger:
        video, entries = ledger.video, ledger.entries()
    frames = [_annotation(entries.get(frame), include_unreviewed) for frame in range(video["frames"])]
    name, split, width, height = (video[column] for column in ("name", "split", "width", "height"))
    flags = bool(video["annotation_only"]), bool(video["simulated"])
    return VideoAnnotations(name, split, width, height, frames, *flags, video["license"], video["credit"])


def zip_reviewed(project: Project) -> bytes:
    """Give the reviewed frames as a zipped release."""
    if not (keys := project.videos("reviewed")):
        raise HotcError("no frame has been reviewed yet; accept or correct one first")
    content = io.BytesIO()
    with tempfile.TemporaryDirectory() as scratch, zipfile.ZipFile(content, "w") as archive:
        folder = write_release((read_video(project, key) for key in keys), scratch).folder
        for path in sorted(folder.rglob("[!.]*")):
            archive.write(path, path.relative_to(folder))
    return content.getvalue()


def add_to_project(path: StrPath, videos: Iterable[VideoAnnotations], *places: Dataset) -> str:
    """Store masks for review, and say how many. Frames that were reviewed in the project are left alone.

    A frame that arrives accepted or edited stays so, under its reviewer's name. Any other becomes a proposal.
    """
    project = Project(path, create=True)
    roots = {video: data.root for data in places for video in data}
    imagery = Counterparts(roots)
    offered = stored = count = 0
    for annotations in videos:
        video = imagery.find(annotations.name, annotations.split)
        assert video, "the masks were fitted to this imagery"
        key = project.enrol(video, roots[video])
        entries = []
        with progress(video.name, len(annotations)) as advance:
            for found in map_frames(video, partial(_entries, video, annotations)):
                entries += found
                advance(1)
        with project.write(key) as ledger:
            stored += ledger.offer(ledger.begin("import"), entries)
            ledger.flag(annotations.annotation_only, annotations.simulated, annotations.license, annotations.credit)
            if entries and len(ledger.outline()) == len(video):  # Otherwise `propose` still has frames to fill.
                ledger.set_source(IMPORTED)
        offered, count = offered + len(entries), count + 1
    kept = f"; {offered - stored} frames reviewed there were left alone" if stored < offered else ""
    return f"Added {stored} masks of {count} video{'s' * (count != 1)} to {project.path}{kept}"


def _annotation(entry: Entry | None, include_unreviewed: bool) -> FrameAnnotation:
    if entry is None:
        return FrameAnnotation()
    drawing, box = entry.drawing, entry.drawing.extras.get("amodal_box")
    frame = FrameAnnotation(amodal_box=box and tuple(box), official_id=drawing.extras.get("official_id"))
    if not (entry.reviewed or include_unreviewed):
        return frame
    return frame._replace(
        mask=drawing.rle["counts"],
        status=entry.status.value if entry.reviewed else drawing.origin,
        model=drawing.model,
        reviewer=entry.reviewer,
        time=entry.time,
        checksum=drawing.checksum,
    )


def _entries(video: Video, annotations: VideoAnnotations, frame: int) -> list[Entry]:
    given, mask = annotations.frames[frame], annotations.mask(frame)
    if mask is None:
        return []
    reviewed = given.status in (Status.ACCEPTED, Status.EDITED)
    extras = {name: value for name in ("amodal_box", "official_id") if (value := getattr(given, name))}
    origin = IMPORTED if reviewed else given.status
    drawing = draw(video, frame, mask, extras, model=given.model, checksum=given.checksum, origin=origin)
    return [Entry(frame, drawing, Status(given.status) if reviewed else Status.PROPOSED, given.reviewer, given.time)]
