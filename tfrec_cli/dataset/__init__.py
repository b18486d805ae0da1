"""A dataset on disk: its manifest, its files, and the schema that they have."""
