"""Geometry, colour and normalization of tensors, for the reader and for direct calls."""
