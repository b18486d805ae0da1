"""Writes records as shards and commits them, for build and repack."""
