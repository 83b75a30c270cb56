"""Annotations made from, or completed by, the videos themselves."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import replace

from hotc_modal import masks
from hotc_modal.errors import DataError
from hotc_modal.names import split_name
from loaders.dataset import Dataset
from loaders.release.annotations import IMPORTED, SIMULATED, FrameAnnotation, VideoAnnotations, as_box
from loaders.release.checksums import frame_checksum, is_own, misalignments
from loaders.release.joining import Counterparts, Named, ReleaseLabels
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


def imagery_of(listed: Sequence[Named], source: object, data: Dataset) -> list[Video]:
    """Match by name, else by a title that one sensor alone has, else one unnamed video with the only one there is."""
    counterparts, titled = Counterparts(data), defaultdict(list)
    for each in data:
        titled[each.title].append(each.name)
    videos: dict[Video, None] = {}
    for item in listed:
        names = [item.name, *([] if item.name in data else titled[item.name])]
        found = [video for name in dict.fromkeys(names) if (video := counterparts.find(name, item.split))]
        if not found and len(listed) == len(data) == 1 and not split_name(item.name)[0]:
            found = [data[0]]
        if len(found) > 1:
            choices = " or ".join(video.name for video in found)
            raise DataError(f"{source}: {item.name} could be {choices}; put the sensor in its name, or add --sensor")
        if not found:
            split = f" in the split {item.split}" if item.split else ""
            raise DataError(
                f"{source}: {data.root} has no video {item.name}{split}; give its imagery, or choose with --videos"
            )
        if found[0] in videos:
            raise DataError(f"{source}: has two sets of masks for {found[0].name}; choose one with --videos or --split")
        videos[found[0]] = None
    return list(videos)
