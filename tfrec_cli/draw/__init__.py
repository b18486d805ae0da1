"""Draws arrays as thumbnails, overlays and grids."""
