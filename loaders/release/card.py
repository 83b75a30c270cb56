"""A release's dataset card, in the Hub's format, with counts taken from the rows as they are written."""

import json
import re
from collections import Counter
from collections.abc import Mapping, Sequence

from loaders.composition import PARTLY_HIDDEN_BELOW, Occlusion, Summary, composition_rows, occlusion_rows, totals
from loaders.release.annotations import STATUSES, VideoAnnotations
from loaders.release.layout import COLUMNS, MANIFEST, VERSION

_INTRODUCTION = """\
Visible (modal) masks and their tight boxes for {videos:,} videos and {frames:,} frames, one target a video.
The release holds no imagery, which stays under its owners' terms."""
_USE = """\
```python
import datasets
import hotc_modal

rows = datasets.load_dataset(RELEASE)  # this folder, or its Hub id
data = hotc_modal.open_dataset(IMAGERY, annotations=RELEASE)  # joined to your copy of the frames
```"""
_LIMITS = f"""\
- A mask covers the visible part of the target only. No mask is given for what an occluder hides.
- A null mask means not labelled, not hidden. Leave those frames out of a loss.
- Masks fit only the frames they were drawn on. `hotc-modal check IMAGERY --annotations RELEASE` compares them.
- Categories come from titles (Table 3 of the HyperDAM paper), and are not object labels.
- The format is version {VERSION}. `{MANIFEST}` holds each data file's SHA-256."""


class Card:
    """Collects counts video by video."""

    def __init__(self) -> None:
        self._summaries: list[Summary] = []
        self._statuses: Counter[str] = Counter()
        self._models: set[str] = set()
        self._terms: Counter[tuple[str | None, str | None]] = Counter()

    def add(self, video: VideoAnnotations) -> None:
        """Count one more video."""
        self._summaries.append(Summary.of(video, Occlusion.of(video)))
        self._statuses.update(frame.status for frame in video.frames)
        self._models.update(frame.model for frame in video.frames if frame.model)
        self._terms[video.license, video.credit] += 1

    def text(self, files: Mapping[str, str]) -> str:
        """Give the card. `files` has the data file of each split."""
        terms = [
            [license or "not stated", credit or "not stated", f"{count:,}"]
            for (license, credit), count in self._terms.items()
        ]
        sections = {
            "# Modal masks for object tracking": [_INTRODUCTION.format(**totals(self._summaries)), _USE],
            "## Splits": self._splits(),
            "## How the labels were made": self._labels(),
            "## Fields": ["One row a frame.", fields_table()],
            "## Licence and credit": [_table([["Licence", "Credit", "Videos"], *terms])],
            "## Limits": [_LIMITS],
        }
        parts = [part for heading, body in sections.items() for part in (heading, *body)]
        return "\n\n".join([self._header(files), *parts]) + "\n"

    def _header(self, files: Mapping[str, str]) -> str:
        licenses = sorted({each for license, _ in self._terms for each in (license or "unknown").split("; ")})
        lines = [
            f"license: {json.dumps(licenses[0] if len(licenses) == 1 else licenses)}",  # JSON is YAML too.
            "task_categories: [image-segmentation, object-detection]",
            "tags: [object-tracking, video-object-segmentation, hotc-modal]",
            "configs:\n- config_name: default\n  data_files:",
            *(f"  - split: {json.dumps(split)}\n    path: {path}" for split, path in files.items()),
        ]
        return "\n".join(["---", *lines, "---"])

    def _splits(self) -> list[str]:
        parts = [_table(composition_rows(self._summaries, by)) for by in ("split", "sensor", "category")]
        if barred := sorted({str(summary.split) for summary in self._summaries if summary.annotation_only}):
            parts.append(
                f"Annotation-only: {_plain(', '.join(barred))}. These labels are not challenge ground truth; "
                "do not use them for fitting or model selection."
            )
        if simulated := sum(summary.simulated for summary in self._summaries):
            parts.append(f"Simulated videos: {simulated:,} of {len(self._summaries):,}.")
        return parts

    def _labels(self) -> list[str]:
        counts = [[name, STATUSES[name], f"{count:,}"] for name, count in self._statuses.most_common()]
        parts = [_table([["Status", "Meaning", "Frames"], *counts])]
        if self._models:
            parts.append(f"Masks were proposed by {_plain(', '.join(sorted(self._models)))}.")
        if len(occlusion := occlusion_rows(self._summaries)) > 1:
            rule = f"Partly hidden: the modal box covers under {PARTLY_HIDDEN_BELOW:.0%} of the amodal box."
            parts += [_table(occlusion), rule]
        return parts


def fields_table() -> str:
    """Describe the columns in Markdown."""
    rows = (f"| `{name}` | {meaning} |" for name, (_, meaning) in COLUMNS.items())
    return "\n".join(["| Field | Content |", "|---|---|", *rows])


def _table(rows: Sequence[Sequence[str]]) -> str:
    header, *body = (f"| {' | '.join(map(_plain, row))} |" for row in rows)
    return "\n".join([header, "|---" * len(rows[0]) + "|", *body])


def _plain(text: str) -> str:
    """Keep users' text from being read as Markdown or HTML."""
    return re.sub(r"([\\`*_\[\]<>|&$])", r"\\\1", " ".join(text.split()))
