"""Samples to records, and records to staged shards."""
