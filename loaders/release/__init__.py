"""Annotation releases: masks, boxes and provenance without the imagery."""
