"""Reads the boxes and outlines that annotation tools export."""
