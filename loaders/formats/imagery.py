"""Annotations made from, or completed by, the videos themselves."""

from dataclasses import replace

from hotc_modal import masks
from hotc_modal.errors import DataError
from loaders.release.annotations import IMPORTED, SIMULATED, FrameAnnotation, VideoAnnotations, as_box
from loaders.release.checksums import frame_checksum, is_own, misalignments
from loaders.release.joining import ReleaseLabels
from loaders.video import Video


def annotations_of(video: Video) -> VideoAnnotations:
    """Give the masks that a video has, beside its frames or from a release."""
    if isinstance(video.labels, ReleaseLabels):
        return with_imagery(video.labels.release.read(video.labels.entry), video)
    status = SIMULATED if video.simulated else IMPORTED
    frames = [
        FrameAnnotation() if mask is None else FrameAnnotation(masks.encode(mask)["counts"], status)
        for mask in map(video.mask, range(len(video)))
    ]
    return with_imagery(VideoAnnotations(video.name, video.split, video.width, video.height, frames), video)


def with_imagery(annotations: VideoAnnotations, video: Video) -> VideoAnnotations:
    """Add the video's name, split, official boxes and frame checksums, refusing annotations of other frames."""
    checksums = [frame.checksum for frame in annotations.frames]
    for cause in misalignments(video, (annotations.width, annotations.height), checksums, range(len(checksums))):
        raise DataError(cause)
    official = video.amodal_boxes
    frames = [
        frame._replace(
            checksum=frame.checksum if is_own(frame.checksum) else frame_checksum(video, index),
            amodal_box=frame.amodal_box if official is None else as_box(official[index]),
        )
        for index, frame in enumerate(annotations.frames)
    ]
    return replace(
        annotations,
        name=video.name,
        split=video.split or annotations.split,
        frames=frames,
        annotation_only=annotations.annotation_only or video.annotation_only,
        simulated=annotations.simulated or video.simulated,
    )
