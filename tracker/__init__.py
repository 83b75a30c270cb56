"""Trackers, their runs and their scores."""
