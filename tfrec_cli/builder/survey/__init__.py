"""Looks at every file: headers, digests and mask values."""
