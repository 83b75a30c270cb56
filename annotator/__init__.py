"""Proposing, reviewing and correcting masks."""
