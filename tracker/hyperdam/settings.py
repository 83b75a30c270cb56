"""Each SAM tracker, and each row of the paper's ablation, is a choice of these settings."""

from dataclasses import dataclass, replace


@dataclass(frozen=True)
class Settings:
    """Which parts of the pipeline run. The defaults are DAM4SAM, the paper's row B0."""

    distractor_memory: bool = True
    spectral_gate: bool = False
    static_recovery: bool = False
    expansion: bool = False  # Has an effect only with an expander.
    gap_filling: bool = False
    spectral_choice: bool = False
    gap_edges: bool = False  # Builds on gap filling.
    zoom: bool = False
    calibration: tuple[float, ...] = ()  # Pixels by which each side of a mask's box moves outward.

    def causal(self) -> "Settings":
        """Turn off everything that uses later frames."""
        return replace(self, gap_filling=False, gap_edges=False, zoom=False)


_HYPERDAM = Settings(spectral_gate=True, static_recovery=True, expansion=True, gap_filling=True)
TRACKERS = {
    "sam": Settings(distractor_memory=False, expansion=True),
    "dam4sam": Settings(expansion=True),
    "hyperdam": _HYPERDAM,
    "hyperdam-plus": replace(_HYPERDAM, spectral_choice=True, gap_edges=True, zoom=True),
}
