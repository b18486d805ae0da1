"""The on-disk format. No pixels."""
