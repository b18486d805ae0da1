"""Keeps glibc from handing freed memory back to the kernel, which would have to clear it again for every use."""

from functools import cache


@cache
def keep_freed_blocks(most_bytes: int) -> None:
    """Once glibc has seen a block of this size freed, it keeps smaller ones. An untouched block costs nothing."""
    bytes(most_bytes)
