"""COCO JSON, and YouTube-VIS JSON, which is COCO with a list of masks for each video.

Both leave unlabelled frames out, because other tools take a listed frame without a mask for a hidden target.
"""

import json
from collections import defaultdict
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any

from hotc_modal import masks
from hotc_modal.errors import DataError
from hotc_modal.files import decode_text, write_text
from loaders.formats import details
from loaders.formats.drafts import Draft, Drafts, ImportOptions, UnfitError, reading
from loaders.formats.paths import frame_number, frame_path, identify, path_parts
from loaders.formats.segmentations import to_rle
from loaders.limits import json_bytes
from loaders.release.annotations import VideoAnnotations

Record = dict[str, Any]
_OBJECT_KEYS = ("track_id", "instance_id", "category_id")


def write_coco(videos: Iterable[VideoAnnotations], path: Path) -> None:
    """Write an image for each labelled frame, and an annotation where the target is visible."""
    document = _document(images=[])
    for video in videos:
        video_id = _add_video(document, video)["id"]
        for index, rle, box, area in _labelled(video):
            image_id = len(document["images"]) + 1
            place = {"file_name": frame_path(video, index), "video_id": video_id, "frame_id": index}
            document["images"].append({"id": image_id, **place, "width": video.width, "height": video.height})
            if rle:
                _annotate(document, image_id=image_id, track_id=video_id, segmentation=rle, bbox=box, area=area)
    write_text(path, json.dumps(document))


def write_youtube_vis(videos: Iterable[VideoAnnotations], path: Path) -> None:
    """Write each video's labelled frames, with null where the target is hidden."""
    document = _document()
    for video in videos:
        record, rows = _add_video(document, video), list(_labelled(video))
        record |= {"length": len(rows), "file_names": [frame_path(video, row[0]) for row in rows]}
        lists = {
            key: [row[column] for row in rows] for column, key in enumerate(("segmentations", "bboxes", "areas"), 1)
        }
        _annotate(document, video_id=record["id"], width=video.width, height=video.height, **lists)
    write_text(path, json.dumps(document))


def read_json(path: Path, drafts: Drafts, options: ImportOptions) -> None:
    """Read either format."""
    with reading(path, "JSON"):
        document = json.loads(decode_text(json_bytes(path), path))
    keys = list(document) if isinstance(document, dict) else []
    if "annotations" not in keys or not {"images", "videos"} & set(keys):
        raise UnfitError(f"{path} (JSON with {'the keys ' + ', '.join(keys[:12]) if keys else 'no keys'})")
    if "images" in keys:
        with reading(path, "COCO"):
            _read_coco(document, path, drafts, options)
    else:
        with reading(path, "YouTube-VIS"):
            _read_youtube_vis(document, path, drafts, options)


def _document(**lists: list[Record]) -> Record:
    categories = [{"id": 1, "name": "target"}]
    return {"info": {}, "licenses": [], "categories": categories, "videos": [], **lists, "annotations": []}


def _add_video(document: Record, video: VideoAnnotations) -> Record:
    record = {"id": len(document["videos"]) + 1, "name": video.name, "width": video.width, "height": video.height}
    document["videos"].append(record | {details.KEY: details.details_of(video)})
    return document["videos"][-1]


def _annotate(document: Record, **content: Any) -> None:
    document["annotations"].append({"id": len(document["annotations"]) + 1, "category_id": 1, "iscrowd": 0, **content})


def _labelled(video: VideoAnnotations) -> Iterator[tuple[int, masks.Rle | None, list[float] | None, int | None]]:
    """Give the index, mask, box and area of each labelled frame. A hidden target has none of the three."""
    for index, box in enumerate(video.modal_boxes.tolist()):
        if rle := video.rle(index):
            yield (index, rle, box, masks.area(rle)) if box[2] > 0 else (index, None, None, None)


def _read_coco(document: Record, path: Path, drafts: Drafts, options: ImportOptions) -> None:
    videos = {video["id"]: video for video in document.get("videos", [])}
    ours = {key: drafts.exported(video[details.KEY], path, 1) for key, video in videos.items() if details.KEY in video}
    annotations = _grouped(document, "image_id", "images")
    objects: dict[str, set[object]] = defaultdict(set)
    for image in document["images"]:
        video = videos.get(image.get("video_id"), {})
        draft = ours.get(image.get("video_id")) or _draft(image["file_name"], video, path, drafts)
        with reading(f"{path}, {image['file_name']}", "COCO"):
            found = [one for one in annotations[image["id"]] if options.target in (None, _object(one))]
            objects[f"{draft.split}/{draft.name}"].update(map(_object, found))
            if len(found) > 1 or len(objects[f"{draft.split}/{draft.name}"]) > 1:
                raise DataError("several objects; choose one by its track_id or category_id with --object")
            if found and not found[0].get("segmentation"):
                raise DataError("an annotation with no segmentation; export masks, not boxes alone")
            if not (found or draft.exported or options.unannotated):
                raise DataError(
                    "has no annotation, which can mean either of two things; "
                    "add --unannotated hidden or --unannotated unlabelled"
                )
            rle = to_rle(found[0]["segmentation"] if found else [], image.get("height"), image.get("width"))
            is_labelled = found or draft.exported or options.unannotated == "hidden"
            draft.add(frame_number(path_parts(image["file_name"])[-1]), rle if is_labelled else None)


def _read_youtube_vis(document: Record, path: Path, drafts: Drafts, options: ImportOptions) -> None:
    annotations = _grouped(document, "video_id", "videos")
    for video in document["videos"]:
        names, found = video["file_names"], annotations[video["id"]]
        if not found:
            continue
        ours = video.get(details.KEY)
        draft = drafts.exported(ours, path, 1) if ours else _draft(names[0], video, path, drafts)
        if not (len(found) == 1 if options.target is None else 1 <= options.target <= len(found)):
            raise DataError(f"{draft.name} has {len(found)} objects; choose one with --object 1 to {len(found)}")
        if len(segmentations := found[(options.target or 1) - 1]["segmentations"]) != len(names):
            raise DataError(f"{draft.name} has {len(segmentations)} masks for {len(names)} frames; export it again")
        for name, segmentation in zip(names, segmentations, strict=True):
            with reading(f"{path}, {name}", "YouTube-VIS"):
                draft.add(
                    frame_number(path_parts(name)[-1]), to_rle(segmentation or [], video["height"], video["width"])
                )


def _grouped(document: Record, key: str, owners: str) -> dict[object, list[Record]]:
    groups: dict[object, list[Record]] = {owner["id"]: [] for owner in document[owners]}
    if len(groups) < len(document[owners]):
        raise DataError(f"two of its {owners} share an id; export it again")
    for annotation in document["annotations"]:
        if annotation[key] not in groups:
            raise DataError(f"an annotation has the {key} {annotation[key]!r}, which is not listed; export it again")
        groups[annotation[key]].append(annotation)
    return groups


def _draft(file_name: str, video: Record, path: Path, drafts: Drafts) -> Draft:
    *folders, _ = path_parts(file_name)
    name, split = identify([path.stem, *folders, *path_parts(str(video.get("name", "")))])
    return drafts.video(name, split, path, "file names")


def _object(annotation: Record) -> object:
    known = annotation.get("attributes") if isinstance(annotation.get("attributes"), dict) else {}  # CVAT's place.
    known = (known or {}) | annotation
    return next((known[key] for key in _OBJECT_KEYS if key in known), None)
