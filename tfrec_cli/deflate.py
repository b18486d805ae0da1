"""This module deflates with ISA-L, so that the same input gives the same bytes in every process and thread."""

from isal import isal_zlib

_LEAD = 16


def deflate(data: bytes | memoryview, wbits: int = 15, flush: int = isal_zlib.Z_FINISH) -> bytes:
    # At the start of a long stream ISA-L enters a hash of its own address in the table of matches, which changes
    # about one output in 4,000. It does not when a few bytes have been flushed first.
    deflater, view = isal_zlib.compressobj(1, wbits=wbits), memoryview(data).cast("B")
    if len(view) <= _LEAD:
        return deflater.compress(view) + deflater.flush(flush)
    lead = deflater.compress(view[:_LEAD]) + deflater.flush(isal_zlib.Z_SYNC_FLUSH)
    return b"".join((lead, deflater.compress(view[_LEAD:]), deflater.flush(flush)))
