"""HyperDAM, and the trackers below and above it, as settings of one pipeline."""
