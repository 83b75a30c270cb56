"""Telling whether a folder was started with the settings of the run that would resume in it."""

import json
from collections.abc import Iterator, Mapping
from typing import Any


def differences(stored: Any, current: Any) -> Iterator[tuple[str, Any, Any]]:
    """Yield the dotted name, stored value and current value of each JSON setting that differs."""
    return _compare(stored, json.loads(json.dumps(current)), "")


def _compare(stored: Any, current: Any, name: str) -> Iterator[tuple[str, Any, Any]]:
    if isinstance(stored, Mapping) and isinstance(current, Mapping):
        for key in {**stored, **current}:
            if not (key == "model" and "weights" in current):  # A model is known by its weights, so it may have moved.
                yield from _compare(stored.get(key), current.get(key), f"{name}.{key}" if name else key)
    elif stored != current:
        yield name, stored, current
