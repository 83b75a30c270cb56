"""Pairing one tracker's results with the truth, and scoring every pair."""

from collections.abc import Iterable
from dataclasses import replace
from difflib import get_close_matches
from pathlib import Path

import numpy as np

from hotc_modal.errors import DataError, HotcError
from hotc_modal.metrics import Protocol, Scores, score_video
from hotc_modal.names import split_name
from tracker.scoring.matching import listed, match_names
from tracker.scoring.sources import Boxes, Entry, Source, open_source
from tracker.scoring.truth import Attributes, Truth, TruthLike, open_truth


def evaluate(
    results: Boxes,
    truth: TruthLike,
    protocol: str = Protocol.DEFAULT,
    *,
    split: str | None = None,
    videos: str | Iterable[str] | None = None,
    attributes: Attributes | None = None,
    max_frames: int | None = None,
) -> Scores:
    """Score one tracker. A video that has no result, or a result of the wrong length, raises `DataError`.

    Args:
        results: A folder of box files, a submission CSV, a mapping of video name to `(N, 4)` boxes or to a `Track`,
            a list of tracks, or one track.
        truth: A `Dataset` or `Video`, any path that `open_dataset` opens, a folder of box files, a CSV, or a mapping.
        protocol: `default` reproduces the published tables; `toolkit` follows the organisers' Python script.
        split: Score this split only.
        videos: Score these videos only.
        attributes: Lists of videos by attribute, as a mapping or a JSON file. They replace a video's own.
        max_frames: Score only so many frames from the start of each video.
    """
    return score_results(results, open_truth(truth, split, videos, attributes), protocol, max_frames)


def score_results(
    results: Boxes, truth: Truth, protocol: str = Protocol.DEFAULT, max_frames: int | None = None
) -> Scores:
    """Score one tracker against truth that is already open."""
    protocol = Protocol(protocol)
    if max_frames is not None and max_frames < 1:
        raise HotcError(f"max_frames is {max_frames}; give 1 or more")
    source = open_source(results, "the results")
    paired = _pair(source, truth)
    claimed = set(paired.values())
    unclaimed = [entry.label for entry in source.entries if entry not in claimed]
    missing = [video.name for video in truth.chosen if video.name not in paired and video.boxes(None) is not None]
    if missing:
        raise DataError(_describe_missing(source.origin, missing, unclaimed))

    per_video = {}
    for video in truth.chosen:
        if entry := paired.get(video.name):
            predicted = entry.read()
            actual = video.boxes(predicted) if len(predicted) else video.boxes(None)
            if actual is None:
                raise DataError(
                    f"{truth.origin}: {video.name} has no true boxes; give truth that covers it, "
                    "or choose the videos to score with --split or --videos"
                )
            frames = _frames_to_score(predicted, actual, max_frames, entry.origin)
            scores = score_video(
                predicted[:frames],
                actual[:frames],
                protocol,
                name=video.name,
                sensor=split_name(video.name)[0],
                attributes=video.attributes,
            )
            per_video[video.name] = replace(scores, simulated=video.simulated)
    if not per_video:
        raise DataError(
            f"{truth.origin}: none of its videos has true boxes; give truth that covers {listed(unclaimed)}"
        )
    return Scores(per_video, protocol, unmatched=tuple(unclaimed))


def _pair(source: Source, truth: Truth) -> dict[str, Entry]:
    labels = [entry.label for entry in source.entries]
    found = match_names(truth.names, labels, source.origin, tracker=Path(source.origin).name)
    if not found and len(labels) == len(truth.chosen) == 1 and (source.lone or truth.lone):
        name = truth.chosen[0].name
        if not (split_name(name)[0] and split_name(labels[0])[0]):  # Two full names that differ are two videos.
            return {name: source.entries[0]}
    return {name: source.entries[position] for name, position in found.items()}


def _describe_missing(origin: str, missing: list[str], unclaimed: list[str]) -> str:
    near = get_close_matches(missing[0], unclaimed, n=1)
    remedy = f"rename {near[0]} if that is {missing[0]}" if near else "track what is missing"
    return (
        f"{origin}: no result for {listed(missing)}; {remedy}, or choose the videos to score with --split or --videos"
    )


def _frames_to_score(predicted: np.ndarray, actual: np.ndarray, max_frames: int | None, origin: str) -> int:
    frames = min(len(actual), max_frames or len(actual))
    if frames <= len(predicted) <= len(actual):
        return frames
    remedy = "give one box for each frame, the first included"
    if 0 < len(predicted) < frames - 1:
        remedy += f", or --max-frames {len(predicted)} if the run was cut there"
    raise DataError(f"{origin}: {len(predicted)} boxes for {len(actual)} frames of truth; {remedy}")
