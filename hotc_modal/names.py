"""Names of videos and families of titles."""

from hotc_modal.sensors import Sensor


def video_name(sensor: Sensor | None, title: str) -> str:
    """Give `<sensor>-<title>`, or the title alone for a plain RGB clip."""
    return f"{sensor}-{title}" if sensor else title


def split_name(name: str) -> tuple[Sensor | None, str]:
    """Undo `video_name`.

    >>> split_name("nir-rider6"), split_name("bmx-trees")
    (('nir', 'rider6'), (None, 'bmx-trees'))
    """
    prefix, _, title = name.partition("-")
    return (Sensor(prefix), title) if title and prefix.lower() in tuple(Sensor) else (None, name)


def title_family(title: str) -> str:
    """Give the lower-cased title less its final digits. One family shows related scenes, so folds keep it whole.

    >>> title_family("S_jump2")
    's_jump'
    """
    return title.lower().rstrip("0123456789") or title
