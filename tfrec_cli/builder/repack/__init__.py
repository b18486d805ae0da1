"""What repack adds to build's writer: records that already exist."""
