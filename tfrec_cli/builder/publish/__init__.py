"""The manifest, and the commit that makes staged shards a dataset."""
