"""Rauch-Tung-Striebel smoothing, which supplies the boxes of frames where the target is fully hidden (section 4.4)."""

from dataclasses import dataclass

import numpy as np

from hotc_modal import boxes

_STEP = np.array([[1.0, 1.0], [0.0, 1.0]])
_ACCELERATION = np.array([[0.25, 0.5], [0.5, 1.0]])


@dataclass(frozen=True)
class SmootherSettings:
    """Pairs are for the centre, in pixels, and for the logarithm of the size."""

    acceleration: tuple[float, float] = (1.0, 0.01)  # Deviations. Raising them follows turns, and noise.
    centre_noise: tuple[float, float] = (2.0, 0.12)  # The larger of this many pixels and this share of the size.
    size_noise: float = 0.06
    initial_variance: tuple[float, float] = (4.0, 0.01)
    initial_velocity_variance: tuple[float, float] = (25.0, 0.01)
    shrink: float = 0.95


def fill_gaps(
    track: np.ndarray,
    missing: np.ndarray,
    size: tuple[int, int],
    observed: np.ndarray | None = None,
    settings: SmootherSettings = SmootherSettings(),
) -> np.ndarray:
    """Replace the `missing` rows of `(N, 4)` boxes in a `(width, height)` frame, and leave the others as they are.

    The smoother reads the `observed` rows, by default all the others. Row 0 must be one of them.
    """
    if not missing.any():
        return track
    states = boxes.convert(track, "xywh", "cxcywh")
    states[:, 2:] = np.log(states[:, 2:])
    smoothed = _smooth(states, ~missing if observed is None else observed, settings)[missing]
    extent = (settings.shrink * np.exp(smoothed[:, 2:].clip(max=np.log(size) + 1))).clip(1, size)
    filled = track.copy()
    filled[missing] = np.concatenate([(smoothed[:, :2] - extent / 2).clip(0, size - extent), extent], 1)
    return filled


def _smooth(measured: np.ndarray, observed: np.ndarray, settings: SmootherSettings) -> np.ndarray:
    """The four coordinates do not interact, so each is a filter of its own over value and velocity."""
    noise = np.repeat(settings.acceleration, 2)[:, None, None] ** 2 * _ACCELERATION  # (4, 2, 2)
    state = np.stack([measured[0], np.zeros(4)], 1)  # (4, 2)
    variances = np.repeat([settings.initial_variance, settings.initial_velocity_variance], 2, 1).T
    covariance = variances[:, :, None] * np.eye(2)
    history = []
    for values, is_observed in zip(measured[1:], observed[1:], strict=True):
        predicted, predicted_covariance = state @ _STEP.T, _STEP @ covariance @ _STEP.T + noise
        history.append((state, predicted, covariance @ _STEP.T @ np.linalg.inv(predicted_covariance)))
        state, covariance = predicted, predicted_covariance
        if is_observed:
            centre_noise = max(settings.centre_noise[0], settings.centre_noise[1] * np.exp(values[2:].mean()))
            spread = covariance[:, 0, 0] + np.repeat([centre_noise, settings.size_noise], 2) ** 2
            gain = covariance[:, :, 0] / spread[:, None]
            state = state + gain * (values - state[:, 0])[:, None]
            covariance = covariance - gain[:, :, None] * covariance[:, None, 0]
    smoothed = [state]
    for filtered, predicted, gain in reversed(history):
        smoothed.append(filtered + np.einsum("cij,cj->ci", gain, smoothed[-1] - predicted))
    return np.array(smoothed)[::-1, :, 0]
