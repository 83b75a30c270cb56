"""What a set of videos is made of, and how much of the time its targets are occluded."""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import asdict, dataclass
from typing import Any

import numpy as np

from hotc_modal import boxes
from hotc_modal.names import split_name, title_family
from hotc_modal.terminal import Table
from loaders.categories import category
from loaders.release.annotations import VideoAnnotations
from loaders.video import Video

PARTLY_HIDDEN_BELOW = 0.75  # Official boxes are a little loose, so a target in full view rarely fills its own.
GROUPINGS = ("split", "sensor", "category", "family")


@dataclass(frozen=True)
class Occlusion:
    """Counts of frames, except for the `full_occlusions`, which are unbroken runs of hidden frames."""

    labelled: int = 0
    hidden: int = 0
    compared: int = 0  # Frames with both a visible target and an amodal box.
    partly_hidden: int = 0
    full_occlusions: int = 0
    longest_full_occlusion: int = 0

    @classmethod
    def of(cls, video: Video | VideoAnnotations) -> "Occlusion":
        """Count one video's."""
        if (modal := video.modal_boxes) is None:
            return cls()
        amodal, visible = video.amodal_boxes, boxes.present(modal)
        shares = np.empty(0) if amodal is None else boxes.visibility(modal, amodal)[visible & boxes.present(amodal)]
        hidden = video.labelled & ~visible
        edges = np.flatnonzero(np.diff(hidden, prepend=False, append=False))
        runs = edges[1::2] - edges[::2]
        partly = np.count_nonzero(shares < PARTLY_HIDDEN_BELOW)
        return cls(*map(int, (video.labelled.sum(), hidden.sum(), len(shares), partly, len(runs), runs.max(initial=0))))

    @classmethod
    def total(cls, parts: Iterable["Occlusion"]) -> "Occlusion":
        """Add up several videos'."""
        table = np.array([list(vars(part).values()) for part in (cls(), *parts)])
        return cls(*table[:, :-1].sum(0).tolist(), table[:, -1].max().item())  # type: ignore[call-arg]


@dataclass(frozen=True)
class Summary:
    """One video in figures."""

    name: str
    sensor: str | None
    split: str | None
    frames: int
    width: int
    height: int
    family: str
    category: str
    simulated: bool
    annotation_only: bool
    occlusion: Occlusion

    @classmethod
    def of(cls, video: Video | VideoAnnotations, occlusion: Occlusion) -> "Summary":
        """Describe a video without decoding its frames."""
        title = split_name(video.name)[1]
        return cls(
            *(video.name, video.sensor, video.split, len(video), video.width, video.height),
            *(title_family(title), category(title), video.simulated, video.annotation_only, occlusion),
        )


def grouped(summaries: Iterable[Summary], by: str) -> dict[str, list[Summary]]:
    """Sort videos into the groups of one of the `GROUPINGS`."""
    groups = defaultdict(list)
    for summary in summaries:
        groups[str(getattr(summary, by) or "none")].append(summary)
    return dict(sorted(groups.items()))


def totals(summaries: Sequence[Summary]) -> dict[str, int]:
    """Count videos, frames and title families."""
    frames, families = sum(summary.frames for summary in summaries), {summary.family for summary in summaries}
    return {"videos": len(summaries), "frames": frames, "families": len(families)}


def composition(summaries: Sequence[Summary]) -> dict[str, Any]:
    """Give everything as JSON's types. Each group is also counted split by split, as in the paper's Table 3."""

    def counted(group: Sequence[Summary]) -> dict[str, Any]:
        return {**totals(group), "splits": {split: totals(part) for split, part in grouped(group, "split").items()}}

    return {
        "videos": [asdict(summary) for summary in summaries],
        "total": totals(summaries),
        **{f"by_{by}": {name: counted(group) for name, group in grouped(summaries, by).items()} for by in GROUPINGS},
        "occlusion": asdict(Occlusion.total(summary.occlusion for summary in summaries)),
    }


def composition_rows(summaries: Sequence[Summary], by: str) -> list[list[str]]:
    """Give a table, its header first, of videos and frames in each group and split."""
    splits = list(grouped(summaries, "split")) if by != "split" else []
    splits = splits if len(splits) > 1 else []
    rows = [[by.capitalize(), "Videos", "Frames", "Families", *(f"{split} (videos / frames)" for split in splits)]]
    for name, group in grouped(summaries, by).items():
        parts = [totals(grouped(group, "split").get(split, [])) for split in splits]
        cells = [f"{part['videos']:,} / {part['frames']:,}" for part in parts]
        rows.append([name, *(f"{count:,}" for count in totals(group).values()), *cells])
    return [row[:3] + row[4:] for row in rows] if by == "family" else rows


def occlusion_rows(summaries: Sequence[Summary]) -> list[list[str]]:
    """Give a table, its header first, of occlusion in each split that has masks."""
    rows = [["Split", "Labelled frames", "Partly hidden", "Fully hidden", "Full occlusions", "Longest (frames)"]]
    for name, group in grouped(summaries, "split").items():
        if (counts := Occlusion.total(summary.occlusion for summary in group)).labelled:
            shares = _share(counts.partly_hidden, counts.compared), _share(counts.hidden, counts.labelled)
            runs = f"{counts.full_occlusions:,}", f"{counts.longest_full_occlusion:,}"
            rows.append([name, f"{counts.labelled:,}", *shares, *runs])
    return rows


def print_tables(summaries: Sequence[Summary]) -> None:
    """Print the videos, then the tables that sum them up, so that those stay on the screen."""
    listing = [["Video", "Split", "Frames", "Size", "Labelled", "Hidden", "Notes"]]
    for video in summaries:
        counts = f"{video.occlusion.labelled:,}", f"{video.occlusion.hidden:,}"
        notes = ", ".join(["simulated"] * video.simulated + ["annotation-only"] * video.annotation_only)
        listing.append(
            [video.name, video.split or "", f"{video.frames:,}", f"{video.width}x{video.height}", *counts, notes]
        )
    for header, *rows in (
        listing,
        *(composition_rows(summaries, by) for by in GROUPINGS[::-1]),
        occlusion_rows(summaries),
    ):
        if rows:
            print(Table("", header, rows), end="\n\n")


def _share(part: int, whole: int) -> str:
    return f"{part:,} ({part / whole:.1%})" if whole else "unknown"
