"""One file's pixels: probe, check, decode, convert, encode."""
