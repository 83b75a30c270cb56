"""Importing our top-level packages, whose plain names a user's own files can take."""

import importlib
import importlib.util
from pathlib import Path
from types import ModuleType

LAYERS = ("hotc_modal", "loaders", "tracker", "annotator")
INSTALL_ROOT = Path(__file__).resolve().parent.parent


class ShadowedError(ImportError):
    """A module of the user's has the name of one of our packages."""


def import_own(module: str) -> ModuleType:
    """Import one of our modules, or say which of the user's files hides a package that it needs."""
    for package in LAYERS[1 : LAYERS.index(module.partition(".")[0]) + 1]:
        spec = importlib.util.find_spec(package)
        if spec and spec.origin and Path(spec.origin).resolve() != INSTALL_ROOT / package / "__init__.py":
            raise ShadowedError(
                f"{spec.origin} shadows hotc-modal's own '{package}' package; rename it, for example to 'my_{package}'"
            )
    return importlib.import_module(module)
