"""Importing and exporting masks in the formats of other tools."""
