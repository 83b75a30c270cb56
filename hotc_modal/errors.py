"""Errors that a user can cause. Each message is one line with the file, the cause and the remedy."""

import errno
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path


class HotcError(ValueError):
    """Bad input or settings. The command line prints the message without a traceback."""


class DataError(HotcError):
    """A video, box file or stored result is missing, damaged or ambiguous."""


class ModelError(HotcError):
    """A model cannot be fetched, loaded or run as asked."""


class NotFoundError(DataError, KeyError):
    """No video has the name asked for."""

    __str__ = DataError.__str__  # KeyError would wrap the message in quotes.


def describe(error: BaseException) -> str:
    """Give the one line that a user sees for an error."""
    text = str(error)
    if isinstance(error, OSError) and error.strerror:
        place = f"{error.filename}: " if error.filename else ""
        if error.errno in (errno.ENOSPC, errno.EDQUOT):
            text = f"{place}no space left on the disk; free some and run the same command again"
        elif error.errno == errno.EEXIST and error.filename and Path(error.filename).is_file():
            text = f"{place}is a file, where a folder is needed; choose another name"
        elif error.errno == errno.EEXIST and error.filename and not Path(error.filename).exists():
            text = f"{place}is a broken link; make the folder that it points at, or choose another name"
        else:
            text = f"{place}{error.strerror}; check the path and its permissions"
    return " ".join(line.strip() for line in text.splitlines())


@contextmanager
def noting(problems: list[str], kinds: tuple[type[Exception], ...] = (HotcError, OSError)) -> Iterator[None]:
    """Turn an error that a user can cause into a line of `problems`, and carry on after the block."""
    try:
        yield
    except kinds as error:
        problems.append(describe(error))
