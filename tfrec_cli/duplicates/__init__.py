"""Finds resized and recompressed copies of a picture, for build and for inspect."""
