"""Records back to image files and tables."""
