"""Simulated hyperspectral video, with exact modal masks and amodal boxes."""
