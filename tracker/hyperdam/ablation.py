"""The cumulative ablation: the paper's rows B0 to B4, then the parts of `hyperdam-plus`, in one run."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from hotc_modal.box_files import write_boxes
from hotc_modal.errors import DataError, HotcError
from hotc_modal.files import exclusive, read_versioned, write_versioned
from hotc_modal.metrics import Scores
from hotc_modal.terminal import Table, progress
from loaders.dataset import Dataset
from tracker.base import Job
from tracker.hyperdam.passes import track_video
from tracker.hyperdam.settings import Settings
from tracker.hyperdam.tracking import SamTracker
from tracker.resuming import differences
from tracker.scoring.bootstrap import paired_bootstrap
from tracker.scoring.evaluation import evaluate

_FORMAT, _VERSION = "hotc-modal ablation", 1
_ADDED = {
    "B1 + spectral gate": "spectral_gate",
    "B2 + static recovery": "static_recovery",
    "B3 + expander": "expansion",
    "B4 + RTS fill": "gap_filling",
    "P1 + spectral choice": "spectral_choice",
    "P2 + gap edges": "gap_edges",
    "P3 + zoom": "zoom",
    "P4 + calibration": "calibration",
}


def cumulative_rows(full: Settings) -> dict[str, Settings]:
    """Give DAM4SAM, and then a row for each part that `full` has."""
    rows = {"B0 dam4sam": (settings := Settings())}
    for label, part in _ADDED.items():
        if value := getattr(full, part):
            rows[label] = settings = replace(settings, **{part: value})
    return rows


def ablate(tracker: SamTracker, data: Dataset, out: Path, max_frames: int | None = None) -> dict[str, Scores]:
    """Score each row. Boxes are kept in `out/<row>/<name>.txt`, and videos that are already there are not tracked."""
    rows = cumulative_rows(replace(tracker.parts, expansion=tracker.expander is not None))
    folders = [out / label.split()[0] for label in rows]
    jobs = [Job.of(video, max_frames=max_frames) for video in data.select(names=data.names)]
    with exclusive(out):
        _check_settings(out, {**tracker.settings(), "max_frames": max_frames}, jobs, folders)
        left = [job for job in jobs if not all((folder / f"{job.video.name}.txt").exists() for folder in folders)]
        with progress("Tracking", sum(job.frames for job in left)) as advance:
            engine, variants = tracker.engine, list(rows.values())
            for job, tracks in engine.run(
                (job, track_video(engine, job, variants, tracker.expander, advance)) for job in left
            ):
                assert not isinstance(tracks, Exception)  # None is tolerated, since every row needs every video.
                for folder, track in zip(folders, tracks, strict=True):
                    write_boxes(folder / f"{job.video.name}.txt", track.boxes)
    return {label: evaluate(folder, data, max_frames=max_frames) for label, folder in zip(rows, folders, strict=True)}


def gain_table(rows: dict[str, Scores]) -> Table:
    """Give each row's gain over the row above and over the first, with 95% intervals from a paired bootstrap."""
    scores = list(rows.values())
    table = Table("Cumulative ablation", ["Row", "AUC", "DP@20", "Over the row above", "Over B0"], [])
    for index, (label, own) in enumerate(rows.items()):
        has_interval = index and len(own.per_video) > 1
        gains = [str(paired_bootstrap(own, other)) if has_interval else "" for other in (scores[index - 1], scores[0])]
        table.rows.append([label, f"{own.auc:.4f}", f"{own.dp20:.4f}", *gains])
    return table


def _check_settings(out: Path, settings: dict[str, object], jobs: Sequence[Job], folders: Sequence[Path]) -> None:
    path = out / "ablation.json"
    inputs = {job.video.name: [job.video.imagery.fingerprint(), *job.box.tolist()] for job in jobs}
    if path.exists():
        stored = read_versioned(path, _FORMAT, _VERSION)
        for name, _, _ in differences(stored.get("settings", {}), settings):
            raise HotcError(f"{out}: was made with another {name}; use the same settings, or choose another --out")
        if changed := [name for name, given in inputs.items() if stored.get("inputs", {}).get(name, given) != given]:
            raise DataError(f"{out}: was made from other frames or another box of {changed[0]}; choose another --out")
        inputs = stored.get("inputs", {}) | inputs
    elif taken := [folder for folder in folders if folder.exists()]:
        raise DataError(f"{taken[0]}: was not written by an ablation; move it, or choose another --out")
    write_versioned(path, _FORMAT, _VERSION, {"settings": settings, "inputs": inputs})
