"""The names of a dataset's files."""

STAGING_NAME = ".tfrec-staging"  # inside the output folder while a build or repack is unfinished


def shard_name(split: str, index: int, count: int, compression: str = "none") -> str:
    return f"{split}-{index:05d}-of-{count:05d}.tfrecord" + (".gz" if compression == "gzip" else "")


def index_name(shard: str) -> str:
    return f"index/{shard}.idx"
