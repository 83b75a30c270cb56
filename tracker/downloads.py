"""Telling whose fault a failed download from the Hub is."""

import errno


def is_local_fault(error: Exception) -> bool:
    """Tell a full or read-only cache from the network. The Hub's HTTP library, and its errors, vary by release."""
    return isinstance(error, OSError) and (error.filename is not None or error.errno in (errno.ENOSPC, errno.EDQUOT))
