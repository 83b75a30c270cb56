"""Training and validation folds that share no scene."""

import random
from collections import Counter, defaultdict
from collections.abc import Iterable
from typing import NamedTuple

from hotc_modal.errors import DataError, HotcError
from hotc_modal.names import title_family
from hotc_modal.sensors import Sensor
from loaders.dataset import Dataset
from loaders.video import Video


class Fold(NamedTuple):
    """Two sets of videos with no title family in common."""

    training: Dataset
    validation: Dataset


def check_fittable(videos: Iterable[Video]) -> None:
    """Refuse videos that fitting and model selection must leave alone, such as the public leaderboard's."""
    if barred := [video for video in videos if video.annotation_only]:
        more = f" and {len(barred) - 1} more" if len(barred) > 1 else ""
        subject = f"the {barred[0].split} split" if barred[0].split else "it"
        raise DataError(
            f"{barred[0].name}{more}: {subject} is annotation-only, so no model may be fitted or chosen on it; "
            "choose the training split"
        )


def training_split(videos: Iterable[Video]) -> Dataset:
    """Give the videos to fit on: all of them, or of several splits the one called training."""
    data = Dataset(videos)
    if len(data.splits) > 1 and "training" not in data.splits:
        raise DataError(
            f"the videos are from {' and '.join(data.splits)}, and none from training; choose one by --split"
        )
    return data.select(split="training") if len(data.splits) > 1 else data


def folds(videos: Iterable[Video], count: int = 5, seed: int = 0) -> list[Fold]:
    """Give `count` folds, such that each video validates in exactly one. No frame is read.

    A title family (`car1`, `car3`, under any sensor) stays together, and each sensor's videos are spread as evenly as
    that allows. The result depends on the names and the seed alone, not on the order of `videos`.
    """
    data = videos if isinstance(videos, Dataset) else Dataset(videos)
    check_fittable(data)
    families = _families(data)
    if count < 2:
        raise HotcError(f"{count} folds leave nothing to train on; ask for 2 or more")
    if len(families) < count:
        raise DataError(
            f"{count} folds need {count} title families, but these videos have {len(families)} "
            f"({', '.join(sorted(families)[:5]) or 'none'}); add videos with other titles"
        )
    return [
        Fold(
            Dataset((video for video in data if title_family(video.title) not in held), data.root),
            Dataset((video for video in data if title_family(video.title) in held), data.root),
        )
        for held in _deal(families, count, seed)
    ]


def hold_out(videos: Iterable[Video], share: float = 0.2, seed: int = 0) -> Fold:
    """Set about `share` of the videos aside for validation: one of `folds`, and at least one family on each side."""
    if not 0 < share <= 0.5:
        raise HotcError(f"the validation share is {share}; give one above 0 and at most 0.5")
    data = videos if isinstance(videos, Dataset) else Dataset(videos)
    return folds(data, max(2, min(round(1 / share), len(_families(data)))), seed)[0]


def _families(data: Dataset) -> dict[str, Counter[Sensor | None]]:
    """Count each family's videos by sensor."""
    families: dict[str, Counter[Sensor | None]] = defaultdict(Counter)
    for video in data:
        families[title_family(video.title)][video.sensor] += 1
    return families


def _deal(families: dict[str, Counter[Sensor | None]], count: int, seed: int) -> list[set[str]]:
    """Hand out the largest families first, each to the fold that has fewest videos of its sensors."""
    generator = random.Random(seed)
    order = generator.sample(sorted(families), len(families))
    held: list[set[str]] = [set() for _ in range(count)]
    loads: list[Counter[Sensor | None]] = [Counter() for _ in range(count)]
    for family in sorted(order, key=lambda family: -families[family].total()):
        sensors = families[family]
        costs = [(sum(load[sensor] * videos for sensor, videos in sensors.items()), load.total()) for load in loads]
        fold = costs.index(min(costs))
        held[fold].add(family)
        loads[fold] += sensors
    return generator.sample(held, count)
