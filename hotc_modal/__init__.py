"""Hyperspectral object tracking: data, annotation and trackers.

The public names load on first use, so that importing this package costs neither torch nor gradio.
"""

from typing import TYPE_CHECKING, Any

from hotc_modal.errors import DataError as DataError
from hotc_modal.errors import HotcError as HotcError
from hotc_modal.errors import ModelError as ModelError
from hotc_modal.lazy import import_own as _import_own

if TYPE_CHECKING:
    from hotc_modal import boxes as boxes
    from hotc_modal import masks as masks
    from hotc_modal.metrics import Scores as Scores
    from hotc_modal.mosaic import cube_to_mosaic as cube_to_mosaic
    from hotc_modal.mosaic import mosaic_to_cube as mosaic_to_cube
    from hotc_modal.sensors import Sensor as Sensor
    from loaders.dataset import Dataset as Dataset
    from loaders.folds import folds as folds
    from loaders.folds import hold_out as hold_out
    from loaders.formats.exporting import write_annotations as write_annotations
    from loaders.formats.sources import read_annotations as read_annotations
    from loaders.opening import open_dataset as open_dataset
    from loaders.packed.packing import pack as pack
    from loaders.pytorch.batching import SensorBatchSampler as SensorBatchSampler
    from loaders.pytorch.batching import collate as collate
    from loaders.pytorch.datasets import ClipDataset as ClipDataset
    from loaders.pytorch.datasets import FrameDataset as FrameDataset
    from loaders.pytorch.transforms import RandomCrop as RandomCrop
    from loaders.pytorch.transforms import RandomFlip as RandomFlip
    from loaders.pytorch.transforms import Resize as Resize
    from loaders.pytorch.transforms import TargetCrop as TargetCrop
    from loaders.release.annotations import FrameAnnotation as FrameAnnotation
    from loaders.release.annotations import VideoAnnotations as VideoAnnotations
    from loaders.release.reader import open_release as open_release
    from loaders.simulator.pasting import paste_occluders as paste_occluders
    from loaders.simulator.scene import Scene as Scene
    from loaders.simulator.tree import simulate as simulate
    from loaders.video import Video as Video
    from tracker.base import Tracker as Tracker
    from tracker.expander.training import train_expander as train_expander
    from tracker.hymamba.training import train_hymamba as train_hymamba
    from tracker.hyperdam.calibration import calibrate as calibrate
    from tracker.registry import load_tracker as load_tracker
    from tracker.runs.folder import open_run as open_run
    from tracker.runs.rendering import render as render
    from tracker.scoring.bootstrap import paired_bootstrap as paired_bootstrap
    from tracker.scoring.evaluation import evaluate as evaluate
    from tracker.scoring.report import write_report as write_report
    from tracker.track import Track as Track

_MODULES = ("boxes", "masks")
_HOMES = {
    "calibrate": "tracker.hyperdam.calibration",
    "ClipDataset": "loaders.pytorch.datasets",
    "Dataset": "loaders.dataset",
    "FrameAnnotation": "loaders.release.annotations",
    "FrameDataset": "loaders.pytorch.datasets",
    "RandomCrop": "loaders.pytorch.transforms",
    "RandomFlip": "loaders.pytorch.transforms",
    "Resize": "loaders.pytorch.transforms",
    "Scene": "loaders.simulator.scene",
    "Scores": "hotc_modal.metrics",
    "Sensor": "hotc_modal.sensors",
    "SensorBatchSampler": "loaders.pytorch.batching",
    "TargetCrop": "loaders.pytorch.transforms",
    "Track": "tracker.track",
    "Tracker": "tracker.base",
    "Video": "loaders.video",
    "VideoAnnotations": "loaders.release.annotations",
    "collate": "loaders.pytorch.batching",
    "cube_to_mosaic": "hotc_modal.mosaic",
    "evaluate": "tracker.scoring.evaluation",
    "folds": "loaders.folds",
    "hold_out": "loaders.folds",
    "load_tracker": "tracker.registry",
    "mosaic_to_cube": "hotc_modal.mosaic",
    "open_dataset": "loaders.opening",
    "open_release": "loaders.release.reader",
    "open_run": "tracker.runs.folder",
    "pack": "loaders.packed.packing",
    "paired_bootstrap": "tracker.scoring.bootstrap",
    "paste_occluders": "loaders.simulator.pasting",
    "read_annotations": "loaders.formats.sources",
    "render": "tracker.runs.rendering",
    "simulate": "loaders.simulator.tree",
    "train_expander": "tracker.expander.training",
    "train_hymamba": "tracker.hymamba.training",
    "write_annotations": "loaders.formats.exporting",
    "write_report": "tracker.scoring.report",
}

__all__ = ["DataError", "HotcError", "ModelError", *_MODULES, *_HOMES]


def __getattr__(name: str) -> Any:
    if name in _MODULES:
        return _import_own(f"hotc_modal.{name}")
    if name in _HOMES:
        return globals().setdefault(name, getattr(_import_own(_HOMES[name]), name))
    raise AttributeError(f"module 'hotc_modal' has no attribute {name!r}")


def __dir__() -> list[str]:
    return sorted(__all__)
