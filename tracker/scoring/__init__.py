"""Scoring results against truth, comparing trackers, and reports."""
