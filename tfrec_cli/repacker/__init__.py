"""The repack command."""
