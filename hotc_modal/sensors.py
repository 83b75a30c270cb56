"""The three snapshot-mosaic cameras of HOTC."""

from enum import StrEnum

from hotc_modal.errors import HotcError


class Sensor(StrEnum):
    """A camera. Members are plain strings too, and any letter case names one.

    >>> Sensor("RedNIR") == "rednir", Sensor.NIR.cell, Sensor.REDNIR.bands
    (True, 5, 15)
    """

    VIS = "vis"
    NIR = "nir"
    REDNIR = "rednir"

    @classmethod
    def _missing_(cls, value: object) -> "Sensor":
        for sensor in cls:
            if sensor.value == str(value).lower():
                return sensor
        raise HotcError(f"unknown sensor {value!r}; use one of {', '.join(cls)}")

    def __repr__(self) -> str:
        return repr(self.value)

    @property
    def cell(self) -> int:
        """Side of one filter cell, in mosaic pixels."""
        return 5 if self is Sensor.NIR else 4

    @property
    def bands(self) -> int:
        """Bands in a cube. RedNIR drops the last position of its cell."""
        return 15 if self is Sensor.REDNIR else self.cell**2

    @property
    def label(self) -> str:
        """The organisers' spelling, as in the folder `HSI-RedNIR`."""
        return "RedNIR" if self is Sensor.REDNIR else self.upper()
