"""`hotc-modal expanders`."""

from tracker.expander.commands import compare

command = compare
